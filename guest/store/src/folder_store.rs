use std::collections::BTreeSet;
use std::mem;

use taskstore_rules::{Caller, Error, ErrorCode, Reply, Request, Result};

use crate::commit::Commit;
use crate::engine::{Engine, tolerating_damage};
use crate::files::adopt;
use crate::files::publish::Publisher;
use crate::folder::{Folder, unwritable};
use crate::journal::Journal;
use crate::log::Log;
use crate::reads::Reads;
use crate::state::State;
use crate::{Machine, layout, watermark};

/// A store in a `.tasks` folder. Any number of these, in any number of processes, can share one folder.
pub struct FolderStore<F: Folder, M> {
    pub(crate) folder: F,
    pub(crate) engine: Engine<Journal<F, M>, M>,
    has_written: bool,
    has_swept: bool,
    /// How many heartbeats the journal had when shedding them last failed.
    pub(crate) unshed_heartbeats: u64,
    pub(crate) warnings: BTreeSet<String>,
}

impl<F: Folder + Clone, M: Machine + Clone> FolderStore<F, M> {
    /// Touches nothing until the first request.
    pub fn new(folder: F, machine: M) -> Self {
        let engine = Engine::new(Journal::new(folder.clone(), machine.clone()), machine);
        let (has_written, has_swept, unshed_heartbeats, warnings) = Default::default();
        Self { folder, engine, has_written, has_swept, unshed_heartbeats, warnings }
    }

    /// Runs one request as a serializable transaction. A change is durable when this returns, but its task files
    /// wait for [`FolderStore::flush`].
    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        match request {
            Request::Doctor(doctor) => self.doctor(caller, doctor).map(Reply::Doctor),
            Request::Prune(prune) => self.prune(caller, prune).map(Reply::Prune),
            _ => self.transact(caller, request),
        }
    }

    pub(crate) fn transact(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        let mut damage = self.catch_up(request)?;
        if damage.is_none() && self.engine.state.head.sequence == 0 {
            let files = adopt::read_all(&self.folder, layout::ROOT);
            // They may be the first files of a journal that has just been started.
            damage = self.catch_up(request)?;
            if damage.is_none()
                && self.engine.state.head.sequence == 0
                && let Some(reply) = self.execute_on_task_files(files?, caller, request)?
            {
                return Ok(reply);
            }
        }
        let outcome = self.engine.execute(caller, request);
        let is_made = outcome.as_ref().map_or_else(|error| error.details.may_have_been_made == Some(true), |_| true);
        self.has_written |= is_made && request.writes() && self.engine.state.head.sequence > 0;
        let Some(damage) = self.engine.historian.damage.take().or(damage) else { return outcome };
        self.warnings.insert(format!("{} Only the commits before that are shown.", damage.message));
        // The task may well exist, beyond the damage.
        outcome.map_err(|error| if error.code == ErrorCode::NotFound { damage } else { error })
    }

    /// Refreshes the index and the task files, if there has been a write since the last time. The commits stand
    /// whether or not that works, so a failure is only a warning.
    pub fn flush(&mut self) {
        self.engine.log.put_away_candidate();
        if !mem::take(&mut self.has_written) {
            return;
        }
        if let Err(error) = self.follow_commits() {
            let cause = first_sentence(&error);
            self.warnings.insert(format!("The change is saved, but task files lag until the next write. {cause}"));
        } else if let Err(error) = self.shed_heartbeats() {
            self.warnings.insert(format!("The journal keeps its old heartbeats for now. {}", first_sentence(&error)));
        }
    }

    /// A quick [`FolderStore::flush`] for the midst of work. Where others write too, it leaves their task files to
    /// them, and the index to whoever extended it last. A full flush must follow, which also reports any failure.
    pub fn flush_own(&mut self) {
        let alone = (watermark::read(&self.folder), self.engine.state.head);
        if self.engine.log.written.stretch.is_none_or(|stretch| stretch == alone) {
            return self.flush();
        }
        if self.engine.log.check_file().is_ok() {
            if !self.engine.log.index.is_outdated(self.engine.log.generation) && self.extend_index().unwrap_or(false) {
                self.engine.forget();
            }
            self.publisher().publish_own().ok();
        }
    }

    pub(crate) fn follow_commits(&mut self) -> Result<()> {
        self.engine.log.check_file()?;
        // First, because others' starts are slow until it is there. They are right without it.
        let is_indexed = self.extend_index().unwrap_or(false);
        self.publisher().publish()?;
        let head = self.engine.state.head;
        if !mem::replace(&mut self.has_swept, true) {
            self.engine.log.sweep(head);
        }
        if self.engine.log.has_predecessors && self.engine.is_sound() {
            self.engine.log.retire_predecessors(head)?;
        }
        if is_indexed {
            self.engine.forget();
        }
        Ok(())
    }

    /// Adds a run if one is due. Returns whether it has, so that the engine's base is behind.
    fn extend_index(&mut self) -> Result<bool> {
        let (tuning, engine) = (self.engine.machine.tuning(), &mut self.engine);
        let is_due = |state: &State| {
            state.replay_work() >= if state.table.has_base() { tuning.next_run } else { tuning.first_run }
        };
        if engine.is_sound() && !is_due(&engine.state) {
            return Ok(false);
        }
        if engine.log.index.is_outdated(engine.log.generation) {
            engine.forget();
        }
        engine.catch_up()?;
        if !is_due(&engine.state) {
            return Ok(false);
        }
        engine.log.sync(&engine.state)?;
        let is_extended = engine.log.index.extend(engine.log.generation, &engine.state).map_err(unwritable)?;
        engine.log.index.sweep(engine.log.generation);
        Ok(is_extended)
    }

    pub(crate) fn publisher(&mut self) -> Publisher<'_, F, M> {
        Publisher { folder: &self.folder, engine: &mut self.engine, warnings: &mut self.warnings }
    }

    /// What a person should hear about, although no request failed because of it.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.extend(self.engine.log.warnings.drain(..));
        mem::take(&mut self.warnings).into_iter().collect()
    }

    /// Returns the damage that a read is to go round, if any.
    fn catch_up(&mut self, request: &Request) -> Result<Option<Error>> {
        self.engine.log.check_file()?;
        let caught_up = self.engine.catch_up();
        if request.writes() { caught_up.map(|()| None) } else { tolerating_damage(caught_up) }
    }

    /// Without commits, the task files are the store. Answers from them if that changes nothing; otherwise adopts
    /// them, and leaves the request to the journal.
    fn execute_on_task_files(
        &mut self,
        mut found: adopt::Found,
        caller: &Caller,
        request: &Request,
    ) -> Result<Option<Reply>> {
        self.warnings.extend(found.warnings.drain(..));
        if found.is_empty() {
            return Ok(None);
        }
        let now = self.engine.machine.now();
        let (decision, _) = self.engine.decide(caller, request, now, Some(&found.table()))?;
        if decision.changes.is_empty() {
            return Ok(Some(decision.reply));
        }
        self.engine.log.found().and_then(|()| found.keep_originals(&self.folder)).map_err(unwritable)?;
        let adoption = Commit::new(now, caller, "adopt", found.changes(now));
        self.engine.commit(adoption, &Reads::everything(), &mut 0)?;
        Ok(None)
    }
}

fn first_sentence(error: &Error) -> &str {
    error.message.split_once(". ").map_or(error.message.as_str(), |(cause, _)| cause)
}
