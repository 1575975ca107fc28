//! The transaction loop: catch up, decide, append if nobody else has, sync.

use std::cell::RefCell;
use std::time::Duration;

use foldhash::HashMap;
use taskstore_rules::{
    Caller, Change, Context, Decision, Error, ErrorCode, Reply, Request, Result, TaskId, Timestamp, View, decide,
};

use crate::Machine;
use crate::commit::Commit;
use crate::history::Historian;
use crate::log::{Log, Mark};
use crate::reads::{Reads, Watched};
use crate::table::Table;

/// Each loss is another writer's win, so only a broken log or machine gets this far.
const MOST_LOSSES: u32 = 10_000;

pub struct Engine<L, M> {
    pub log: L,
    pub machine: M,
    pub state: State,
    historian: Historian,
}

/// All that the commits up to `head` add up to.
#[derive(Default)]
pub struct State {
    pub table: Table,
    pub head: Mark,
    /// The first commit's checksum, which tells this store from any other.
    pub identity: u64,
    /// The latest commit to each task, for whoever keeps copies of tasks. They take out what they have seen to.
    pub changed: HashMap<TaskId, u64>,
}

impl State {
    fn apply(&mut self, mark: Mark, commit: Commit, mut observe: impl FnMut(&Change)) {
        for entry in commit.changes {
            let change = self.table.apply(entry);
            observe(&change);
            self.changed.insert(change.id, mark.sequence);
        }
        if mark.sequence == 1 {
            self.identity = mark.checksum;
        }
        self.head = mark;
    }
}

impl<L: Log, M: Machine> Engine<L, M> {
    pub fn new(log: L, machine: M) -> Self {
        Self { log, machine, state: State::default(), historian: Historian::default() }
    }

    /// Drops all that was read, for when another log has taken this one's place.
    pub fn forget(&mut self) {
        (self.state, self.historian) = Default::default();
    }

    pub fn catch_up(&mut self) -> Result<()> {
        self.catch_up_observing(|_| {})
    }

    fn catch_up_observing(&mut self, mut observe: impl FnMut(&Change)) -> Result<()> {
        let state = &mut self.state;
        let read = self.log.read_from(state.head, &mut |mark, commit| state.apply(mark, commit, &mut observe));
        state.table.reshelve();
        read
    }

    /// Runs one request on what was last caught up to. A change is durable when this returns.
    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        let mut losses = 0;
        loop {
            let now = self.machine.now();
            let (Decision { reply, changes }, reads) = self.decide(caller, request, now, None)?;
            if !request.writes() {
                return Ok(reply);
            }
            if changes.is_empty() {
                // A repeat vouches for the first try, which may have died before its sync.
                return self.log.sync(self.state.head).map(|()| reply);
            }
            let commit = Commit::new(now, caller, request.name(), changes);
            if self.commit(commit, &reads, &mut losses)? {
                return Ok(reply);
            }
        }
    }

    /// Applies the rules to the log's tasks, or to `other` ones, and commits nothing.
    pub fn decide(
        &mut self,
        caller: &Caller,
        request: &Request,
        now: Timestamp,
        other: Option<&Table>,
    ) -> Result<(Decision, Reads)> {
        let table = other.unwrap_or(&self.state.table);
        let readers = RefCell::new((&mut self.historian, &mut self.log));
        let context = Context {
            caller,
            now,
            random: &|| self.machine.random(),
            batch: &|import| taskstore_formats::read(import, taskstore_formats::Strictness::Refuse),
            history: &|query| {
                let (historian, log) = &mut *readers.borrow_mut();
                historian.read(*log, query, table, self.state.head)
            },
        };
        let watched = Watched::new(table);
        let view: &dyn View = if request.writes() { &watched } else { table };
        Ok((decide(request, view, &context)?, watched.into_reads()))
    }

    /// Offers `commit` until it is in, or until other commits have changed what it `reads`. Returns whether it is in.
    pub fn commit(&mut self, commit: Commit, reads: &Reads, losses: &mut u32) -> Result<bool> {
        let staged = self.log.stage(&commit)?;
        let outcome = self.offer(&staged, reads, losses);
        let Ok(Some(mark)) = outcome else {
            if !outcome.as_ref().is_err_and(|error| error.details.may_have_been_made == Some(true)) {
                self.log.abandon(staged);
            }
            return outcome.map(|_| false);
        };
        self.state.apply(mark, commit, |_| {});
        self.state.table.reshelve();
        self.log.sync(mark).map(|()| true)
    }

    fn offer(&mut self, staged: &L::Staged, reads: &Reads, losses: &mut u32) -> Result<Option<Mark>> {
        loop {
            if let Some(mark) = self.log.append_if(self.state.head, staged)? {
                return Ok(Some(mark));
            }
            *losses += 1;
            self.back_off(*losses)?;
            let mut is_stale = false;
            self.catch_up_observing(|change| is_stale = is_stale || reads.overlap(change))?;
            if is_stale || !reads.fit(&self.state.table) {
                return Ok(None);
            }
        }
    }

    /// The first losses are retried at once: the winner is busy syncing, and hosts' timers tick in milliseconds.
    fn back_off(&self, losses: u32) -> Result<()> {
        if losses > MOST_LOSSES {
            return Err(Error::unavailable(format_args!("Other writers got in first {MOST_LOSSES} times"), false));
        }
        if let Some(excess) = losses.checked_sub(4) {
            let ceiling_micros = 500 << excess.min(5);
            self.machine.sleep(Duration::from_micros(self.machine.random() % ceiling_micros));
        }
        Ok(())
    }
}

/// Lets a read go on with the intact part of a damaged log. Returns the damage, if any.
pub fn tolerating_damage(read: Result<()>) -> Result<Option<Error>> {
    match read {
        Err(damage) if damage.code == ErrorCode::Corrupt => Ok(Some(damage)),
        read => read.map(|()| None),
    }
}
