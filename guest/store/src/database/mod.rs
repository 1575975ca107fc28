//! The transaction loop on a database that a host keeps.
//!
//! Writers take turns, and each transaction stands on the tables as they are, so nothing is ever replayed. What was
//! read is kept for as long as nobody else commits.

pub mod host;
mod rows;
mod tables;
mod transaction;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use taskstore_rules::reply::Pruned;
use taskstore_rules::request::Prune;
use taskstore_rules::{Caller, Reply, Request, Result, TaskId, Timestamp};

use self::host::{Host, Purpose};
use self::transaction::Transaction;
use crate::Machine;
use crate::engine::Engine;

/// A store in a database. Any number of these, on any number of machines, can share one.
pub struct DatabaseStore<H, M>(Engine<Transaction<H, M>, OnStoreTime<M>>);

impl<H: Host + Clone + 'static, M: Machine + Clone> DatabaseStore<H, M> {
    /// Touches nothing until the first request.
    pub fn new(host: H, machine: M) -> Self {
        let machine = OnStoreTime { machine, now: Rc::default() };
        Self(Engine::new(Transaction::new(host, machine.clone()), machine))
    }

    /// Runs one request as a serializable transaction. A change is durable when this returns.
    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        let purpose = match request {
            Request::Doctor(_) => Purpose::Read,
            _ if !request.writes() => Purpose::Read,
            Request::Plan(_) | Request::Import(_) | Request::Prune(_) => Purpose::WriteMany,
            _ => Purpose::Write,
        };
        if let Request::Plan(plan) = request {
            self.0.log.expected = plan.tasks.iter().filter_map(|task| TaskId::lookup(task.id.as_ref()?).ok()).collect();
        }
        match (request, self.transact(purpose, |engine| engine.execute(caller, request))?) {
            (Request::Prune(prune), Reply::Prune(pruned)) => self.erase(purpose, prune, pruned).map(Reply::Prune),
            (_, reply) => Ok(reply),
        }
    }

    fn erase(&mut self, purpose: Purpose, request: &Prune, pruned: Pruned) -> Result<Pruned> {
        let removed: Vec<String> = pruned.removed.iter().filter(|_| request.dry_run).map(ToString::to_string).collect();
        let events = self.transact(purpose, |Engine { log, machine, .. }| {
            let cutoff = millis(machine.now().minus_days(request.older_than.unwrap_or(u32::MAX)));
            log.ask(|host| host.erase(cutoff, &removed))
        });
        let is_half_done = !request.dry_run && !pruned.removed.is_empty();
        Ok(Pruned {
            events: events.map_err(|error| if is_half_done { crate::upkeep::half_pruned(&error) } else { error })?,
            ..pruned
        })
    }

    /// Does `work` in a transaction, and again if that is lost.
    fn transact<T>(
        &mut self,
        purpose: Purpose,
        mut work: impl FnMut(&mut Engine<Transaction<H, M>, OnStoreTime<M>>) -> Result<T>,
    ) -> Result<T> {
        self.0.log.start(purpose);
        loop {
            let outcome = self.0.catch_up().and_then(|()| work(&mut self.0));
            self.0.forget();
            if self.0.log.end() {
                return outcome;
            }
        }
    }
}

fn millis(time: Timestamp) -> u64 {
    time.millis_since(Timestamp::default()).unsigned_abs()
}

/// The machine, with the database's time at the start of the transaction.
#[derive(Clone)]
struct OnStoreTime<M> {
    machine: M,
    now: Rc<Cell<Timestamp>>,
}

impl<M: Machine> Machine for OnStoreTime<M> {
    fn now(&self) -> Timestamp {
        self.now.get()
    }

    fn random(&self) -> u64 {
        self.machine.random()
    }

    fn sleep(&self, duration: Duration) {
        self.machine.sleep(duration);
    }
}
