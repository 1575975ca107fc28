//! `wasi:cli/run`: the command line under a stock host.

use std::time::Duration;
use std::{env, io};

use taskstore_commands::{Command, CommandLine, Console, Exit, Host};
use taskstore_rules::waiting::Waiter;
use taskstore_rules::{Caller, Error, Reply, Request, Result};
use taskstore_tools::Backend;
use taskstore_wasi::WasiMachine;

use crate::Component;
use crate::folder::WasiFolder;
use crate::instance::Instance;

impl wasip2::exports::cli::run::Guest for Component {
    fn run() -> Result<(), ()> {
        let no_color = env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        match run(&mut Console::new(io::stdout(), io::stderr(), no_color)) {
            Exit::Done => {}
            exit => wasip2::cli::exit::exit_with_code(exit as u8),
        }
        Ok(())
    }
}

fn run(console: &mut Console<'_>) -> Exit {
    let CommandLine { options, command } = match CommandLine::<Command>::read(env::args_os().collect(), console) {
        Ok(command_line) => command_line,
        Err(exit) => return exit,
    };
    if options.db().is_some() {
        let hint = "Use the taskstore binary, or name a folder with --dir.";
        return console.fail(&Error::invalid("db", "Under wasmtime, taskstore cannot reach a database.", hint));
    }
    let named = options.dir().map(|dir| dir.to_string_lossy().into_owned());
    let folder = WasiFolder::preopened(named.as_deref());
    if let (Some(named), None) = (&named, folder.name()) {
        let hint = "Give wasmtime the same path with its own --dir, before the name of the component.";
        return console.fail(&Error::invalid("dir", format!("{named} is not a preopened directory."), hint));
    }
    let component = env::args().next().unwrap_or_default();
    let program = ["wasmtime", "run", "--dir", folder.name().unwrap_or_default(), &component].map(str::to_owned).into();
    let caller = options.caller(command.user(), env::var("USER").ok());
    taskstore_commands::run(command, &mut Stock { instance: Instance::on(folder), caller, program }, console)
}

struct Stock {
    instance: Instance,
    caller: Caller,
    program: Vec<String>,
}

impl Backend for Stock {
    fn caller(&self) -> &Caller {
        &self.caller
    }

    fn execute(&mut self, request: &Request) -> Result<Reply> {
        self.instance.execute(&self.caller, request)
    }
}

impl Host for Stock {
    fn program(&self) -> Vec<String> {
        self.program.clone()
    }

    /// The instance has done that before each reply.
    fn flush(&mut self) {}

    fn take_warnings(&mut self) -> Vec<String> {
        self.instance.take_warnings()
    }

    fn await_change(&mut self) {
        WasiMachine.await_change(Duration::MAX);
    }
}
