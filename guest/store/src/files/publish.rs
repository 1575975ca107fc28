//! Brings the task files up to date, while any number of others do the same.
//!
//! A publisher stages a change, checks that it is still the newest, calls off that task's older ones, and only then
//! carries it out. So a slow publisher finds its change gone, and no task file ever goes backwards.

use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::mem;

use itertools::Itertools;
use taskstore_rules::{Error, Result, TaskId};

use super::judge::{Verdict, judge};
use super::staging::Staged;
use super::{adopt, format};
use crate::engine::Engine;
use crate::folder::{self, Folder, unwritable};
use crate::journal::Journal;
use crate::log::{Log, Mark};
use crate::table::Row;
use crate::{Machine, Safeguard, layout, watermark};

/// Files staged between two looks at the journal and the staging folder.
const BATCH: usize = 128;
/// Each further round means that another publisher is at the same files, and will finish them.
const MOST_ROUNDS: usize = 8;

pub struct Publisher<'a, F: Folder, M> {
    pub folder: &'a F,
    pub engine: &'a mut Engine<Journal<F, M>, M>,
    pub warnings: &'a mut BTreeSet<String>,
}

/// One task file to replace or remove.
struct Job {
    staged: Staged,
    /// On the file that is there.
    verdict: Verdict,
}

impl<F: Folder, M: Machine> Publisher<'_, F, M> {
    /// Publishes every change after the watermark, also those of writers that died before they could.
    pub fn publish(&mut self) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            let published = watermark::read(self.folder);
            self.engine.catch_up()?;
            let head = self.engine.state.head;
            if published == head {
                return Ok(());
            }
            let due = self.changed_between(published, head)?;
            if self.engine.is_sound() {
                // The watermark vouches for this sync, even where no file is due.
                self.engine.sync(Safeguard::PublishOnlySynced)?;
                self.refresh(due)?;
                if published.sequence == 0 {
                    adopt::remove_displaced(self.folder)?;
                }
                return watermark::write(self.folder, head).map_err(unwritable);
            }
        }
        Err(outrun())
    }

    /// Publishes the changes of this handle alone, and leaves the watermark where it is.
    pub fn publish_own(&mut self) -> Result<()> {
        self.engine.catch_up()?;
        let ids = mem::take(&mut self.engine.log.written).ids;
        self.refresh(ids.into_iter().sorted_unstable().collect())
    }

    /// Sorted as the index is, which is then read once.
    fn changed_between(&mut self, published: Mark, head: Mark) -> Result<Vec<TaskId>> {
        let written = mem::take(&mut self.engine.log.written);
        if written.stretch == Some((published, head)) {
            return Ok(written.ids.into_iter().sorted_unstable().collect());
        }
        let from = if self.engine.log.holds_synced(published)? { published } else { Mark::default() };
        let mut changed = Vec::new();
        self.engine.log.read_from(from, &mut |mark, commit| {
            let is_due = |sequence| published.sequence < sequence && sequence <= head.sequence && !commit.past;
            let entries = commit.changes.iter().filter(|entry| is_due(entry.sequence.unwrap_or(mark.sequence)));
            changed.extend(entries.map(|entry| entry.id.clone()));
        })?;
        Ok(changed.into_iter().sorted_unstable().dedup().collect())
    }

    /// Makes the files of `ids` show what was last caught up to, or leaves each to the writer of a later commit.
    pub fn refresh(&mut self, mut ids: Vec<TaskId>) -> Result<()> {
        for _ in 0..MOST_ROUNDS {
            let mut again = Vec::new();
            self.engine.sync(Safeguard::PublishOnlySynced)?;
            let synced = self.engine.state.head.sequence;
            ids.chunks(BATCH).try_for_each(|batch| self.publish_batch(batch, synced, &mut again))?;
            if again.is_empty() {
                return Ok(());
            }
            self.engine.catch_up()?;
            ids = again;
        }
        Err(outrun())
    }

    fn publish_batch(&mut self, batch: &[TaskId], synced: u64, again: &mut Vec<TaskId>) -> Result<()> {
        let mut jobs = Vec::new();
        let staged = batch.iter().try_for_each(|id| self.stage(id, synced, again).map(|job| jobs.extend(job)));
        let outcome = staged.and_then(|()| self.finish(&mut jobs, again));
        jobs.iter().for_each(|job| _ = job.staged.call_off(self.folder));
        outcome
    }

    /// The task as it is now. A broken index would say that there is none.
    fn row(&mut self, id: &TaskId) -> Result<Option<Row>> {
        loop {
            let row = self.engine.state.table.row(id);
            if self.engine.is_sound() {
                return Ok(row);
            }
            self.engine.catch_up()?;
        }
    }

    fn stage(&mut self, id: &TaskId, synced: u64, again: &mut Vec<TaskId>) -> Result<Option<Job>> {
        let row = self.row(id)?;
        // When a task was deleted is not kept, so that is taken to be just now.
        let sequence = row.as_ref().map_or(self.engine.state.head.sequence, |row| row.sequence);
        if sequence > synced {
            again.extend(row.is_none().then(|| id.clone()));
            return Ok(None);
        }
        let (record, identity) = (row.map(|row| row.record), self.engine.state.table.totals.identity);
        let verdict = judge(self.folder, &layout::task_file(id), record.as_deref(), sequence, identity);
        let verdict = verdict.map_err(unwritable)?;
        // An absent file may still have an older one staged.
        if verdict == Verdict::Current && record.is_some() {
            return Ok(None);
        }
        let new = record.map(|record| format::render_record(&record, sequence, identity));
        let staged = Staged::new(self.folder, id, sequence, self.engine.machine.random(), new.as_deref());
        Ok(Some(Job { staged: staged.map_err(unwritable)?, verdict }))
    }

    /// A later commit makes the file its writer's job.
    fn is_superseded(&mut self, staged: &Staged) -> Result<bool> {
        Ok(self.row(&staged.id)?.map(|row| row.sequence) != (!staged.is_removal()).then_some(staged.sequence))
    }

    /// Leaves in `jobs` those that are still staged.
    fn finish(&mut self, jobs: &mut Vec<Job>, again: &mut Vec<TaskId>) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        if self.engine.machine.keeps(Safeguard::PublishOnlyNewest) {
            self.engine.catch_up()?;
        }
        let rivals = Staged::all(self.folder).map_err(unwritable)?.into_iter().into_group_map_by(|it| it.id.clone());
        for index in (0..jobs.len()).rev() {
            let job @ Job { staged, .. } = &jobs[index];
            if !self.is_superseded(staged)? {
                if !self.replace(job, rivals.get(&staged.id).map_or(&[], Vec::as_slice)).map_err(unwritable)? {
                    again.push(staged.id.clone());
                }
                jobs.swap_remove(index);
            }
        }
        Ok(())
    }

    /// Returns false if another publisher has called the job off.
    fn replace(&mut self, Job { staged, verdict }: &Job, rivals: &[Staged]) -> io::Result<bool> {
        for older in rivals.iter().filter(|rival| rival.sequence < staged.sequence) {
            let safeguard = if older.is_removal() { Safeguard::CallOffRemoval } else { Safeguard::RemoveOlderStaged };
            if self.engine.machine.keeps(safeguard) {
                older.call_off(self.folder)?;
            }
        }
        // One that is ahead of the journal comes from before a backup was restored.
        let is_ahead = matches!(verdict, Verdict::Ahead(sequence) if *sequence > self.engine.state.head.sequence);
        if is_ahead || matches!(verdict, Verdict::Foreign | Verdict::Damaged) {
            self.quarantine(&layout::task_file(&staged.id))?;
        }
        let is_done = staged.carry_out(self.folder)?;
        // Copies of this very change: a dead publisher's would otherwise stay until the task next changes.
        for twin in rivals.iter().filter(|rival| is_done && rival.sequence == staged.sequence && *rival != staged) {
            twin.call_off(self.folder).ok();
        }
        Ok(is_done)
    }

    /// By a second name, because a move cannot be called off. Only what takes no link is moved, such as a folder.
    fn quarantine(&mut self, name: &str) -> io::Result<()> {
        let keep = |folder: &F, name: &str, kept: &str| match folder.link(name, kept) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => folder.rename(name, kept),
            linked => linked,
        };
        if let Some(kept) = folder::quarantine(self.folder, name, self.engine.machine.random(), keep)? {
            self.warnings.insert(format!("{name} was not written by this store. It is kept as {kept}."));
        }
        Ok(())
    }
}

fn outrun() -> Error {
    Error::unavailable("Other writers are at the same files", false)
}
