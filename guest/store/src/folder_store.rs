use std::collections::BTreeSet;
use std::mem;

use taskstore_rules::{Caller, Error, ErrorCode, Reply, Request, Result, Timestamp};

use crate::Machine;
use crate::commit::{Commit, Entry};
use crate::engine::{Engine, tolerating_damage};
use crate::files::adopt;
use crate::files::publish::Publisher;
use crate::folder::{Folder, unwritable};
use crate::journal::Journal;
use crate::reads::Reads;
use crate::table::Table;

/// A store in a `.tasks` folder. Any number of these, in any number of processes, can share one folder.
pub struct FolderStore<F: Folder, M> {
    folder: F,
    engine: Engine<Journal<F, M>, M>,
    has_written: bool,
    /// Adopted files to remove, once the task files that take their place are there.
    displaced: Vec<String>,
    warnings: BTreeSet<String>,
}

impl<F: Folder + Clone, M: Machine + Clone> FolderStore<F, M> {
    /// Touches nothing until the first request.
    pub fn new(folder: F, machine: M) -> Self {
        let engine = Engine::new(Journal::new(folder.clone(), machine.clone()), machine);
        Self { folder, engine, has_written: false, displaced: Vec::new(), warnings: BTreeSet::new() }
    }

    /// Runs one request as a serializable transaction. A change is durable when this returns, but its task files
    /// wait for [`FolderStore::flush`].
    pub fn execute(&mut self, caller: &Caller, request: &Request) -> Result<Reply> {
        let mut damage = self.catch_up(request)?;
        if damage.is_none() && self.engine.state.head.sequence == 0 {
            let files = adopt::read_all(&self.folder);
            // They may be the first files of a journal that has just been started.
            damage = self.catch_up(request)?;
            if damage.is_none()
                && self.engine.state.head.sequence == 0
                && let Some(reply) = self.execute_on_task_files(files?, caller, request)?
            {
                return Ok(reply);
            }
        }
        // The task may well exist, beyond the damage.
        let blame_damage = |error: Error| damage.filter(|_| error.code == ErrorCode::NotFound).unwrap_or(error);
        let reply = self.engine.execute(caller, request).map_err(blame_damage)?;
        self.has_written |= request.writes() && self.engine.state.head.sequence > 0;
        Ok(reply)
    }

    /// Refreshes the task files, if there has been a write since the last time. The commits stand whether or not
    /// that works, so a failure is only a warning.
    pub fn flush(&mut self) {
        if !mem::take(&mut self.has_written) {
            return;
        }
        let published = self.reopen_if_replaced().and_then(|()| {
            Publisher { folder: &self.folder, engine: &mut self.engine, warnings: &mut self.warnings }.publish()
        });
        match published {
            Ok(()) => {
                self.displaced.drain(..).for_each(|name| adopt::remove_displaced(&self.folder, &name));
                self.engine.log.sweep(self.engine.state.head);
            }
            Err(error) => {
                let cause = error.message.split_once(". ").map_or(error.message.as_str(), |(cause, _)| cause);
                self.warnings.insert(format!("The change is saved, but task files lag until the next write. {cause}"));
            }
        }
    }

    /// What a person should hear about, although no request failed because of it.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.warnings.extend(self.engine.log.warnings.drain(..));
        mem::take(&mut self.warnings).into_iter().collect()
    }

    fn reopen_if_replaced(&mut self) -> Result<()> {
        if self.engine.log.close_if_unlinked()? {
            self.engine.forget();
        }
        Ok(())
    }

    /// Returns the damage that a read is to go round, if any.
    fn catch_up(&mut self, request: &Request) -> Result<Option<Error>> {
        self.reopen_if_replaced()?;
        let Some(damage) = tolerating_damage(self.engine.catch_up())? else { return Ok(None) };
        if request.writes() {
            return Err(damage);
        }
        self.warnings.insert(format!("{} Only the commits before that are shown.", damage.message));
        Ok(Some(damage))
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
        // With no time of their own, they read the same each time.
        let changes = found.changes(Timestamp::default());
        if changes.is_empty() {
            return Ok(None);
        }
        let mut table = Table::default();
        for change in &changes {
            table.apply(Entry::of(change));
        }
        table.reshelve();
        let now = self.engine.machine.now();
        let (decision, _) = self.engine.decide(caller, request, now, Some(&table))?;
        if decision.changes.is_empty() {
            return Ok(Some(decision.reply));
        }
        self.engine.log.found().and_then(|()| found.keep_originals(&self.folder)).map_err(unwritable)?;
        let adoption = Commit::new(now, caller, "adopt", found.changes(now));
        self.engine.commit(adoption, &Reads::everything(), &mut 0)?;
        self.displaced = found.displaced;
        Ok(None)
    }
}
