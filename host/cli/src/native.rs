//! The host of commands and tools in the native binary.

use std::time::Duration;
use std::{env, path};

use taskstore::tools::Backend;
use taskstore::waiting::{self, Waiter};
use taskstore::{Caller, Reply, Request, Result, Store};
use taskstore_commands::{Host, Options, User};

use crate::confine::Parent;
use crate::{discovery, identity};

pub struct Native {
    link: Link,
    watch: Box<dyn Waiter + Send>,
    program: Vec<String>,
    /// Whether the token was made by this process, and so dies with it.
    pub has_own_token: bool,
}

enum Link {
    Direct(Store),
    /// Inside `exec` or `run`.
    Confined(Parent),
}

impl Native {
    /// For one command.
    pub fn open(options: &Options, user: User) -> Result<Self> {
        Self::new(options, || {
            let caller = options.caller(user, discovery::user_name());
            // With no chores there is no thread to start. The command flushes before it ends.
            let store = discovery::store(options)?.caller(caller).renew_leases(false).refresh_files(false);
            Ok((store.open()?, false))
        })
    }

    /// For many conversations, whose leases it renews.
    pub fn open_shared(options: &Options) -> Result<Self> {
        Self::new(options, || identity::open_shared(options))
    }

    fn new(options: &Options, open: impl FnOnce() -> Result<(Store, bool)>) -> Result<Self> {
        let (link, has_own_token) = match Parent::find(options)? {
            Some(parent) => (Link::Confined(parent), false),
            None => open().map(|(store, is_own)| (Link::Direct(store), is_own))?,
        };
        let watch: Box<dyn Waiter + Send> = match &link {
            Link::Direct(store) => Box::new(store.watch()),
            Link::Confined(parent) => parent.waiter(),
        };
        let mut program = vec![env::args_os().next().unwrap_or_default().to_string_lossy().into_owned()];
        if let Some(dir) = options.dir() {
            program.extend(["--dir".to_owned(), path::absolute(&dir).unwrap_or(dir).display().to_string()]);
        }
        if let Some(url) = discovery::database_name(options)?.filter(|_| options.db_option().is_some()) {
            program.extend(["--db".to_owned(), url]);
        }
        Ok(Self { link, watch, program, has_own_token })
    }
}

impl Backend for Native {
    fn caller(&self) -> &Caller {
        match &self.link {
            Link::Direct(store) => store.caller(),
            Link::Confined(parent) => &parent.greeting.caller,
        }
    }

    fn has_token(&self) -> bool {
        matches!(self.link, Link::Confined(_)) || self.caller().token.is_some()
    }

    /// The origin is read anew each time, because an agent can switch branches while its server runs.
    fn execute(&mut self, request: &Request) -> Result<Reply> {
        let origin = request.writes().then(discovery::origin);
        match &mut self.link {
            Link::Direct(store) => store.execute_as(&Caller { origin, ..store.caller().clone() }, request),
            // The waiting is done here, so that it ends when this process does.
            Link::Confined(parent) => {
                waiting::patiently(request, &mut *self.watch, |once| parent.execute(once, &origin))
            }
        }
    }
}

impl Host for Native {
    fn program(&self) -> Vec<String> {
        self.program.clone()
    }

    fn flush(&mut self) {
        match &mut self.link {
            Link::Direct(store) => store.flush(),
            Link::Confined(parent) => parent.flush(),
        }
    }

    fn take_warnings(&mut self) -> Vec<String> {
        match &mut self.link {
            Link::Direct(store) => store.take_warnings(),
            Link::Confined(parent) => std::mem::take(&mut parent.warnings),
        }
    }

    fn await_change(&mut self) {
        self.watch.await_change(Duration::MAX);
    }
}
