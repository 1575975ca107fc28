//! The transaction loop on a database that a host keeps.
//!
//! Writers take turns, and each transaction stands on the tables as they are, so nothing is ever replayed.

pub mod host;
mod tables;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use taskstore_rules::reply::Pruned;
use taskstore_rules::request::Prune;
use taskstore_rules::{Caller, Error, Reply, Request, Result, TaskId, Timestamp};

use self::host::{Event, Fault, Host, Purpose};
use self::tables::{Tables, garbled, json};
use crate::Machine;
use crate::commit::Commit;
use crate::engine::Engine;
use crate::history::Sieve;
use crate::log::{Log, Mark};
use crate::state::State;
use crate::table::Base;

/// Each further attempt follows a connection that was made anew and lost again.
const MOST_ATTEMPTS: u32 = 20;
const EVENTS_AT_A_TIME: u32 = 2_000;

/// A store in a database. Any number of these, on any number of machines, can share one.
pub struct DatabaseStore<H, M>(Engine<Transaction<H, M>, OnStoreTime<M>>);

impl<H: Host + Clone + 'static, M: Machine + Clone> DatabaseStore<H, M> {
    /// Touches nothing until the first request.
    pub fn new(host: H, machine: M) -> Self {
        let machine = OnStoreTime { machine, now: Rc::default() };
        let (tables, expected, events, attempts) = Default::default();
        let log =
            Transaction { host, machine: machine.clone(), purpose: Purpose::Read, tables, expected, events, attempts };
        Self(Engine::new(log, machine))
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
        (self.0.log.purpose, self.0.log.attempts) = (purpose, 0);
        loop {
            let outcome = self.0.catch_up().and_then(|()| work(&mut self.0));
            if outcome.is_ok() || !self.0.log.tables.as_ref().is_some_and(|tables| tables.has_failed()) {
                self.0.log.tables = None;
                self.0.log.host.end();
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

struct Transaction<H, M> {
    host: H,
    machine: OnStoreTime<M>,
    purpose: Purpose,
    /// `None` between transactions.
    tables: Option<Rc<Tables<H>>>,
    /// Tasks that the request is known to ask for.
    expected: Vec<TaskId>,
    /// Those of the commit that the next sync sends.
    events: Option<Vec<Event>>,
    attempts: u32,
}

impl<H: Host, M> Transaction<H, M> {
    /// Any error only ends the attempt. The next opening looks at the fault.
    fn ask<T: Default>(&self, ask: impl FnOnce(&H) -> Result<T, Fault>) -> Result<T> {
        let tables = self.tables.as_ref().expect("a transaction is open");
        let answer = tables.ask(ask);
        if tables.has_failed() { Err(Error::unavailable("The transaction was lost", false)) } else { Ok(answer) }
    }
}

impl<H: Host + Clone + 'static, M: Machine> Log for Transaction<H, M> {
    type Staged = Cell<Vec<Event>>;

    fn open(&mut self) -> Result<State> {
        let mut fault = self.tables.take().and_then(|tables| tables.fault.take());
        let head = loop {
            self.attempts += 1;
            match fault.take() {
                Some(Fault::Failed(error)) => return Err(taskstore_rules::json::parse("The host's error", &error)?),
                Some(Fault::Lost(cause)) if self.attempts > MOST_ATTEMPTS => {
                    return Err(Error::unavailable(cause, false));
                }
                _ => {}
            }
            let summarized = |head: host::Head| {
                let summary = head.summary.as_deref().map(serde_json::from_str).transpose();
                Ok((summary.map_err(|_| garbled("The store's summary"))?, head))
            };
            match self.host.begin(self.purpose).and_then(summarized) {
                Ok(head) => break head,
                Err(cause) => fault = Some(cause),
            }
        };
        let (summary, host::Head { sequence, now, .. }) = head;
        self.machine.now.set(Timestamp::from_unix_millis(now.try_into().unwrap_or(i64::MAX)));
        let tables = Rc::new(Tables::new(self.host.clone(), sequence == 0));
        tables.wanted.borrow_mut().extend(self.expected.drain(..));
        (self.tables, self.events) = (Some(tables.clone()), None);
        let summary = summary.unwrap_or_else(|| State::default().summary());
        Ok(State::on(tables, summary, Mark { sequence, position: sequence, ..Mark::default() }))
    }

    fn has_moved(&self) -> bool {
        self.tables.is_none()
    }

    /// The tables have every commit.
    fn read_from(&mut self, _: Mark, _: &mut dyn FnMut(Mark, Commit)) -> Result<()> {
        Ok(())
    }

    fn read_events(
        &mut self,
        _: Mark,
        after: u64,
        id: Option<&TaskId>,
        each: &mut dyn FnMut(Mark, Commit),
    ) -> Result<()> {
        let mut next = Some((after.saturating_add(1), 0));
        while let Some((sequence, part)) = next {
            let events = self.ask(|host| host.events(id.map(TaskId::as_str), sequence, part, EVENTS_AT_A_TIME))?;
            next = events.get(EVENTS_AT_A_TIME as usize - 1).map(|last| (last.sequence, last.part + 1));
            for Event { sequence, at, agent, operation, entry, .. } in events {
                let changes = self.ask(|_| Ok(vec![serde_json::from_str(&entry).map_err(|_| garbled("An event"))?]))?;
                let at = Timestamp::from_unix_millis(at as i64);
                each(
                    Mark { sequence, ..Mark::default() },
                    Commit { at, agent, operation, past: true, snapshot: None, changes },
                );
            }
        }
        Ok(())
    }

    /// What the log would not tell is not kept, so heartbeats take no room.
    fn stage(&mut self, commit: &Commit) -> Result<Self::Staged> {
        let mut sieve = Sieve::default();
        for entry in commit.changes.iter().filter(|_| commit.operation == "renew") {
            self.read_events(Mark::default(), 0, Some(&entry.id), &mut |_, mut earlier| sieve.sift(&mut earlier))?;
        }
        let told = commit.changes.iter().filter(|entry| sieve.tells(commit, entry));
        let events = (0..).zip(told).map(|(part, entry)| Event {
            sequence: 0,
            part,
            at: millis(commit.at),
            agent: commit.agent.clone(),
            operation: commit.operation.clone(),
            task: entry.id.to_string(),
            deletes: entry.delete,
            entry: json(entry),
        });
        Ok(Cell::new(events.collect()))
    }

    /// It is this writer's turn, so nobody gets in first.
    fn append_if(&mut self, end: Mark, staged: &Self::Staged) -> Result<Option<Mark>> {
        let sequence = end.sequence + 1;
        self.events = Some(staged.take().into_iter().map(|event| Event { sequence, ..event }).collect());
        Ok(Some(Mark { sequence, position: sequence, ..end }))
    }

    fn abandon(&mut self, _: Self::Staged) {}

    fn sync(&mut self, state: &State) -> Result<()> {
        let Some(events) = self.events.take() else { return Ok(()) };
        let (nonce, summary) = (self.machine.random(), json(&state.summary()));
        let commit = host::Commit { nonce, summary, events, ..tables::changes(&state.table.delta) };
        // Rows that were worked out from a failed look-up must not be kept.
        self.ask(|_| Ok(()))?;
        let tables = self.tables.as_ref().expect("a transaction is open");
        tables.fault.replace(self.host.append(commit).err());
        self.ask(|_| Ok(()))
    }
}
