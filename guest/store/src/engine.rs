//! The transaction loop: catch up, decide, append if nobody else has, sync.

use std::cell::RefCell;
use std::mem;
use std::time::Duration;

use taskstore_rules::{
    Caller, Change, Context, Decision, Error, ErrorCode, Reply, Request, Result, Timestamp, View, decide,
};

use crate::commit::Commit;
use crate::history::Historian;
use crate::log::{Log, Mark};
use crate::reads::{Reads, Watched};
use crate::state::State;
use crate::table::Table;
use crate::{Machine, Safeguard};

/// Each loss is another writer's win, so only a broken log or machine gets this far.
const MOST_LOSSES: u32 = 10_000;
/// Each further opening follows a prune, or passes over a broken part of the index.
const MOST_OPENINGS: u32 = 100;

pub struct Engine<L, M> {
    pub log: L,
    pub machine: M,
    pub state: State,
    pub historian: Historian,
    is_open: bool,
}

impl<L: Log, M: Machine> Engine<L, M> {
    pub fn new(log: L, machine: M) -> Self {
        Self { log, machine, state: State::default(), historian: Historian::default(), is_open: false }
    }

    /// Makes the next catching up start from the log's latest base.
    pub fn forget(&mut self) {
        self.is_open = false;
    }

    /// Whether the state, and all that was read from it, can be trusted.
    pub fn is_sound(&self) -> bool {
        self.is_open && !self.log.has_moved() && !self.state.table.has_failed()
    }

    pub fn catch_up(&mut self) -> Result<()> {
        for _ in 0..MOST_OPENINGS {
            if !self.is_sound() {
                let is_same_log = !self.log.has_moved() && !self.state.table.has_failed();
                let earlier = Some(mem::take(&mut self.state)).filter(|_| is_same_log);
                (self.historian, self.is_open) = Default::default();
                (self.state, self.is_open) = (self.log.open()?, true);
                if let Some(earlier) = earlier.filter(|earlier| earlier.head == self.state.since) {
                    self.state.table.inherit(earlier.table);
                }
            }
            let read = self.read_on(|_| {});
            if self.is_sound() {
                return read;
            }
        }
        Err(Error::unavailable(format_args!("The store was replaced {MOST_OPENINGS} times while it was read"), false))
    }

    fn read_on(&mut self, mut observe: impl FnMut(&Change)) -> Result<()> {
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
            let decided = self.decide(caller, request, now, None);
            if !self.is_sound() {
                self.back_off(&mut losses)?;
                if let Some(damage) = tolerating_damage(self.catch_up())? {
                    self.historian.damage = Some(damage.clone());
                    if request.writes() {
                        return Err(damage);
                    }
                }
                continue;
            }
            let (Decision { reply, changes }, reads) = decided?;
            if !request.writes() {
                return Ok(reply);
            }
            if changes.is_empty() {
                // A repeat vouches for the first try, which may have died before its sync.
                return self.sync(Safeguard::SyncOnRepeat).map(|()| reply);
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
        self.sync(Safeguard::SyncBeforeAnswering).map(|()| true)
    }

    /// Makes all that was read durable, for the sake of `safeguard`.
    pub fn sync(&mut self, safeguard: Safeguard) -> Result<()> {
        if self.machine.keeps(safeguard) { self.log.sync(&self.state) } else { Ok(()) }
    }

    fn offer(&mut self, staged: &L::Staged, reads: &Reads, losses: &mut u32) -> Result<Option<Mark>> {
        loop {
            if let Some(mark) = self.log.append_if(self.state.head, staged)? {
                return Ok(Some(mark));
            }
            self.back_off(losses)?;
            let mut is_stale = false;
            if self.is_sound() {
                self.read_on(|change| is_stale = is_stale || reads.overlap(change))?;
            }
            if !self.is_sound() {
                return self.catch_up().map(|()| None);
            }
            if (is_stale && self.machine.keeps(Safeguard::RecheckReads)) || !reads.fit(&self.state.table) {
                return Ok(None);
            }
        }
    }

    /// The first losses are retried at once: the winner is busy syncing, and hosts' timers tick in milliseconds.
    fn back_off(&self, losses: &mut u32) -> Result<()> {
        *losses += 1;
        if *losses > MOST_LOSSES {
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
