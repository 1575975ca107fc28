//! The host of commands and tools in the native binary.

use std::time::Duration;
use std::{env, path};

use taskstore::tools::Backend;
use taskstore::{Caller, Reply, Request, Result, Store};
use taskstore_commands::{Host, Options, User};

use crate::discovery;

pub struct Native {
    store: Store,
    program: Vec<String>,
    /// Whether the token was made here, so that no later process can carry on with it.
    pub has_own_token: bool,
}

impl Native {
    /// For one command.
    pub fn open(options: &Options, user: User) -> Result<Self> {
        let caller = options.caller(user, discovery::user_name());
        Ok(Self::new(options, discovery::store(options.dir())?.caller(caller).renew_leases(false).open()?, false))
    }

    /// For many conversations, whose leases it renews.
    pub fn open_shared(options: &Options) -> Result<Self> {
        let Caller { agent, token, role, .. } = options.caller(User::Model, discovery::user_name());
        let builder = discovery::store(options.dir())?.agent(agent).role(role).shared(true);
        Ok(match token {
            Some(token) => Self::new(options, builder.token(token).open()?, false),
            None => Self::new(options, builder.open()?, true),
        })
    }

    fn new(options: &Options, store: Store, has_own_token: bool) -> Self {
        let mut program = vec![env::args_os().next().unwrap_or_default().to_string_lossy().into_owned()];
        if let Some(dir) = options.dir() {
            program.extend(["--dir".to_owned(), path::absolute(&dir).unwrap_or(dir).display().to_string()]);
        }
        Self { store, program, has_own_token }
    }
}

impl Backend for Native {
    fn caller(&self) -> &Caller {
        self.store.caller()
    }

    /// The origin is read anew each time, because an agent can switch branches while its server runs.
    fn execute(&mut self, request: &Request) -> Result<Reply> {
        let origin = request.writes().then(discovery::origin);
        self.store.execute_as(&Caller { origin, ..self.caller().clone() }, request)
    }
}

impl Host for Native {
    fn program(&self) -> Vec<String> {
        self.program.clone()
    }

    fn flush(&mut self) {
        self.store.flush();
    }

    fn take_warnings(&mut self) -> Vec<String> {
        self.store.take_warnings()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
