//! One command, from its request to its exit status.

use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use taskstore_rules::request::{self, List, Overview};
use taskstore_rules::{Caller, Operation, Reply, Request, Result, waiting};

use crate::translate::{Job, translate};
use crate::{Command, Console, Exit, brief};

/// What a command needs from outside.
pub trait Host {
    /// Who is calling.
    fn caller(&self) -> &Caller;

    /// The words that start another command on this same store.
    fn program(&self) -> Vec<String>;

    /// Opens a file that a command names; `-` is standard input.
    fn open(&self, path: &Path) -> io::Result<Box<dyn Read>> {
        Ok(if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) })
    }

    /// Sends a request to the store.
    fn execute(&mut self, request: &Request) -> Result<Reply>;

    /// Refreshes the task files, and returns the store's warnings.
    fn flush(&mut self) -> Vec<String>;

    /// Blocks for `duration`.
    fn sleep(&self, duration: Duration);
}

/// Carries out `command`, and prints the outcome.
pub fn run(command: Command, host: &mut impl Host, console: &mut Console<'_>) -> Exit {
    let outcome = translate(command, host).and_then(|job| match job {
        Job::Once(request) => once(&request, host, console),
        Job::Follow(query) => follow(query, host, console),
        Job::Brief => brief(host, console),
    });
    let exit = outcome.unwrap_or_else(|error| console.fail(&error));
    host.flush().iter().for_each(|warning| console.warn(warning));
    exit
}

fn once(request: &Request, host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let reply = host.execute(request)?;
    let mut program = host.program();
    program.extend(["--agent".to_owned(), host.caller().agent.clone()]);
    Ok(console.answer(&reply, |text| text.reply(&reply, &program)).err().unwrap_or(Exit::Done))
}

fn follow(mut query: request::Log, host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let mut warned = Vec::new();
    loop {
        let history = ask(host, query.clone())?;
        if let Err(exit) = history.events.iter().try_for_each(|event| console.json_line(event)) {
            return Ok(exit);
        }
        for warning in host.flush() {
            if !warned.contains(&warning) {
                console.warn(&warning);
                warned.push(warning);
            }
        }
        (query.after, query.limit) = (query.after.max(Some(history.sequence)), None);
        host.sleep(waiting::INTERVAL);
    }
}

fn brief(host: &mut impl Host, console: &mut Console<'_>) -> Result<Exit> {
    let own = List::new().owner(&host.caller().agent);
    let brief = brief::write(&ask(host, own)?, &ask(host, Overview::new())?);
    let printed = console.answer(&serde_json::json!({ "brief": brief }), |text| text.verbatim(&brief));
    Ok(printed.err().unwrap_or(Exit::Done))
}

fn ask<O: Operation>(host: &mut impl Host, request: O) -> Result<O::Reply> {
    host.execute(&request.into()).map(O::unwrap_reply)
}
