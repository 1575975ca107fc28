//! Brings the task files up to date, while any number of others do the same.
//!
//! A publisher stages a file, checks that it is still the newest, removes that task's older staged files, and only
//! then renames. So a slow publisher finds its file gone, and no task file ever goes backwards.

use std::collections::BTreeSet;
use std::io;

use foldhash::HashMap;
use itertools::Itertools;
use taskstore_rules::{Error, Result, TaskId};

use super::judge::{Verdict, judge};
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
struct Job<'a> {
    id: &'a TaskId,
    sequence: u64,
    /// `None` for a deleted task.
    staged: Option<String>,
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

    fn changed_between(&mut self, published: Mark, head: Mark) -> Result<Vec<TaskId>> {
        let from = if self.engine.log.holds_synced(published)? { published } else { Mark::default() };
        let mut changed = Vec::new();
        self.engine.log.read_from(from, &mut |mark, commit| {
            let is_due = |sequence| published.sequence < sequence && sequence <= head.sequence && !commit.past;
            let entries = commit.changes.iter().filter(|entry| is_due(entry.sequence.unwrap_or(mark.sequence)));
            changed.extend(entries.map(|entry| entry.id.clone()));
        })?;
        // In the order of the index, which is then read once.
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
        jobs.iter().filter_map(|job| job.staged.as_ref()).for_each(|staged| folder::discard(self.folder, staged));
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

    fn stage<'a>(&mut self, id: &'a TaskId, synced: u64, again: &mut Vec<TaskId>) -> Result<Option<Job<'a>>> {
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
        let path = layout::staged_file(id, sequence, self.engine.machine.random());
        let staged = new.map(|bytes| folder::create(self.folder, &path, &bytes).map(|_| path));
        Ok(Some(Job { id, sequence, staged: staged.transpose().map_err(unwritable)?, verdict }))
    }

    /// A later commit makes the file its writer's job.
    fn is_superseded(&mut self, job: &Job<'_>) -> Result<bool> {
        Ok(self.row(job.id)?.map(|row| row.sequence) != job.staged.as_ref().map(|_| job.sequence))
    }

    fn finish(&mut self, jobs: &mut [Job<'_>], again: &mut Vec<TaskId>) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        if self.engine.machine.keeps(Safeguard::PublishOnlyNewest) {
            self.engine.catch_up()?;
        }
        let names = folder::names(self.folder, layout::STAGING).map_err(unwritable)?;
        let mut rivals: HashMap<&str, Vec<(u64, String)>> = HashMap::default();
        for (name, (id, sequence)) in names.iter().filter_map(|name| Some((name, layout::staged_version(name)?))) {
            rivals.entry(id).or_default().push((sequence, format!("{}/{name}", layout::STAGING)));
        }
        let mut removed = Vec::new();
        for job in jobs {
            if self.is_superseded(job)? {
                continue;
            }
            if job.staged.is_none() {
                removed.push(job.id);
            }
            let rivals = rivals.get(job.id.as_str()).map_or(&[][..], Vec::as_slice);
            if !self.replace(job, rivals).map_err(unwritable)? {
                again.push(job.id.clone());
            }
        }
        // Nothing can call off a removal, so a late one may have hit the file of a new task with the same id.
        if !removed.is_empty() {
            self.engine.catch_up()?;
        }
        for id in removed {
            again.extend(self.row(id)?.map(|_| id.clone()));
        }
        Ok(())
    }

    /// Returns false if another publisher has removed the staged file.
    fn replace(&mut self, job: &mut Job<'_>, rivals: &[(u64, String)]) -> io::Result<bool> {
        let name = layout::task_file(job.id);
        for (_, older) in rivals.iter().filter(|(sequence, _)| *sequence < job.sequence) {
            if self.engine.machine.keeps(Safeguard::RemoveOlderStaged) {
                folder::if_found(self.folder.remove(older))?;
            }
        }
        // One that is ahead of the journal comes from before a backup was restored.
        let is_ahead = matches!(job.verdict, Verdict::Ahead(sequence) if sequence > self.engine.state.head.sequence);
        if is_ahead || matches!(job.verdict, Verdict::Foreign | Verdict::Damaged) {
            self.quarantine(&name)?;
        }
        let Some(staged) = &job.staged else { return folder::if_found(self.folder.remove(&name)).map(|_| true) };
        if folder::if_found(self.folder.rename(staged, &name))?.is_none() {
            return Ok(false);
        }
        // Copies of this very file: a dead publisher's would otherwise stay until the task next changes.
        for (_, twin) in rivals.iter().filter(|(sequence, path)| *sequence == job.sequence && path != staged) {
            folder::discard(self.folder, twin);
        }
        job.staged = None;
        Ok(true)
    }

    fn quarantine(&mut self, name: &str) -> io::Result<()> {
        if let Some(kept) = folder::quarantine(self.folder, name, self.engine.machine.random())? {
            self.warnings.insert(format!("{name} was not written by this store. It is kept as {kept}."));
        }
        Ok(())
    }
}

fn outrun() -> Error {
    Error::unavailable("Other writers are at the same files", false)
}
