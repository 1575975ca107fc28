//! A host's transactions as the loop's log.

use std::cell::Cell;
use std::rc::Rc;

use taskstore_rules::{Error, Result, TaskId, Timestamp};

use super::host::{self, Event, Fault, Host, Purpose};
use super::rows::{self, garbled, json};
use super::tables::Tables;
use super::{OnStoreTime, millis};
use crate::Machine;
use crate::commit::Commit;
use crate::history::Sieve;
use crate::log::{Log, Mark};
use crate::state::State;
use crate::table::Base;

/// Each further attempt follows a connection that was made anew and lost again.
const MOST_ATTEMPTS: u32 = 20;
const EVENTS_AT_A_TIME: u32 = 2_000;

pub struct Transaction<H, M> {
    host: H,
    machine: OnStoreTime<M>,
    purpose: Purpose,
    /// Those of the latest transaction, unless it could not be opened.
    tables: Option<Rc<Tables<H>>>,
    /// Tasks that the request is known to ask for.
    pub expected: Vec<TaskId>,
    /// Those of the commit that the next sync sends.
    events: Option<Vec<Event>>,
    attempts: u32,
}

impl<H: Host, M> Transaction<H, M> {
    pub(super) fn new(host: H, machine: OnStoreTime<M>) -> Self {
        Self { host, machine, purpose: Purpose::Read, tables: None, expected: Vec::new(), events: None, attempts: 0 }
    }

    /// Says what the next openings are for.
    pub fn start(&mut self, purpose: Purpose) {
        (self.purpose, self.attempts) = (purpose, 0);
    }

    /// Returns false if the attempt was lost, and its outcome is void.
    pub fn end(&mut self) -> bool {
        let ended = self.host.end();
        self.tables.as_ref().is_none_or(|tables| {
            tables.note(ended);
            !tables.has_failed()
        })
    }

    /// Any error only ends the attempt. The next opening looks at the fault.
    pub fn ask<T: Default>(&self, ask: impl FnOnce(&H) -> Result<T, Fault>) -> Result<T> {
        let answer = self.tables().ask(ask);
        self.require_sound().map(|()| answer)
    }

    fn require_sound(&self) -> Result<()> {
        if self.tables().has_failed() { Err(Error::unavailable("The transaction was lost", false)) } else { Ok(()) }
    }

    fn tables(&self) -> &Tables<H> {
        self.tables.as_ref().expect("a transaction is open")
    }
}

impl<H: Host + Clone + 'static, M: Machine> Log for Transaction<H, M> {
    type Staged = Cell<Vec<Event>>;

    fn open(&mut self) -> Result<State> {
        let mut earlier = self.tables.take();
        let mut fault = earlier.take_if(|tables| tables.has_failed()).and_then(|tables| tables.fault.take());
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
        let (summary, host::Head { sequence, nonce, now, .. }) = head;
        self.machine.now.set(Timestamp::from_unix_millis(now.try_into().unwrap_or(i64::MAX)));
        let mark = mark(sequence, nonce);
        let tables = earlier.filter(|tables| tables.can_serve(mark));
        let tables = tables.unwrap_or_else(|| Rc::new(Tables::new(self.host.clone(), mark)));
        let summary = summary.unwrap_or_else(|| State::default().summary());
        tables.prepare(&summary, self.expected.drain(..), matches!(self.purpose, Purpose::Write));
        (self.tables, self.events) = (Some(tables.clone()), None);
        Ok(State::on(tables, summary, mark))
    }

    fn has_moved(&self) -> bool {
        false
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
        Ok(Some(mark(sequence, self.machine.random())))
    }

    fn abandon(&mut self, _: Self::Staged) {}

    fn sync(&mut self, state: &State) -> Result<()> {
        let Some(events) = self.events.take() else { return Ok(()) };
        let (nonce, summary) = (state.head.checksum, json(&state.summary()));
        let commit = host::Commit { nonce, summary, events, ..rows::changes(&state.table.delta) };
        // Rows that were worked out from a failed look-up must not be kept.
        self.require_sound()?;
        self.tables().note(self.host.append(commit));
        self.tables().advance(&state.table.delta, state.head);
        self.require_sound()
    }
}

/// The nonce tells the commit from one that had its number before a backup was restored.
fn mark(sequence: u64, nonce: u64) -> Mark {
    Mark { sequence, position: sequence, checksum: nonce, length: 0 }
}
