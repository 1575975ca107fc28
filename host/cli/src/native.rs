//! The command line's host in the native binary.

use std::time::Duration;
use std::{env, path};

use taskstore::{Caller, Reply, Request, Result, Store};
use taskstore_commands::{Host, Options};

use crate::discovery;

pub struct Native {
    store: Store,
    program: Vec<String>,
}

impl Native {
    pub fn open(options: &Options) -> Result<Self> {
        let mut program = vec![env::args_os().next().unwrap_or_default().to_string_lossy().into_owned()];
        if let Some(dir) = options.dir() {
            program.extend(["--dir".to_owned(), path::absolute(&dir).unwrap_or(dir).display().to_string()]);
        }
        let caller = options.caller(discovery::user_name(), Some(discovery::origin()));
        let store = discovery::store(options.dir())?.caller(caller).renew_leases(false).open()?;
        Ok(Self { store, program })
    }
}

impl Host for Native {
    fn caller(&self) -> &Caller {
        self.store.caller()
    }

    fn program(&self) -> Vec<String> {
        self.program.clone()
    }

    fn execute(&mut self, request: &Request) -> Result<Reply> {
        self.store.execute(request)
    }

    fn flush(&mut self) -> Vec<String> {
        self.store.flush();
        self.store.take_warnings()
    }

    fn sleep(&self, duration: Duration) {
        std::thread::sleep(duration);
    }
}
