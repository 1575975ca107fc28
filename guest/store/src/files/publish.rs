//! Brings the task files up to date, while any number of others do the same.
//!
//! A publisher stages a file, checks that it is still the newest, removes that task's older staged files, and only
//! then renames. So a slow publisher finds its file gone, and no task file ever goes backwards.

use std::collections::BTreeSet;
use std::io;
use std::mem;

use foldhash::{HashMap, HashSet};
use taskstore_rules::view::Graph;
use taskstore_rules::{Result, TaskId};

use super::{LARGEST_FILE, adopt, format};
use crate::engine::Engine;
use crate::folder::{self, Folder, unwritable};
use crate::log::Log;
use crate::{Machine, layout, watermark};

/// Files staged between two looks at the journal and the staging folder.
const BATCH: usize = 128;
/// Each further round means that another publisher is at the same files, and will finish them.
const MOST_ROUNDS: usize = 8;

pub struct Publisher<'a, F, L, M> {
    pub folder: &'a F,
    pub engine: &'a mut Engine<L, M>,
    pub warnings: &'a mut BTreeSet<String>,
}

/// One task file to replace or remove.
struct Job<'a> {
    id: &'a TaskId,
    sequence: u64,
    /// `None` for a deleted task.
    staged: Option<String>,
    replaces_foreign: bool,
}

impl<F: Folder, L: Log, M: Machine> Publisher<'_, F, L, M> {
    /// Publishes every change after the watermark, also those of writers that died before they could.
    pub fn publish(&mut self) -> Result<()> {
        let mut again = HashSet::default();
        for _ in 0..MOST_ROUNDS {
            let published = watermark::read(self.folder).sequence;
            self.engine.catch_up()?;
            let head = self.engine.state.head;
            self.engine.log.sync(head)?;
            let changed = mem::take(&mut self.engine.state.changed).into_iter();
            let due: Vec<_> = changed.filter(|(id, sequence)| *sequence > published || again.contains(id)).collect();

            again.clear();
            let outcome = due.chunks(BATCH).try_for_each(|batch| self.publish_batch(batch, &mut again));
            for (id, sequence) in due.into_iter().filter(|(id, _)| outcome.is_err() || again.contains(id)) {
                self.engine.state.changed.entry(id).or_insert(sequence);
            }
            outcome?;
            if again.is_empty() {
                let is_behind = published < head.sequence;
                return if is_behind { watermark::write(self.folder, head).map_err(unwritable) } else { Ok(()) };
            }
        }
        Ok(())
    }

    fn publish_batch(&mut self, batch: &[(TaskId, u64)], again: &mut HashSet<TaskId>) -> Result<()> {
        let mut jobs = Vec::new();
        let staged = batch.iter().try_for_each(|(id, sequence)| self.stage(id, *sequence).map(|job| jobs.extend(job)));
        let outcome = staged.map_err(unwritable).and_then(|()| self.finish(&mut jobs, again));
        jobs.iter().filter_map(|job| job.staged.as_ref()).for_each(|staged| folder::discard(self.folder, staged));
        outcome
    }

    /// A later commit makes the file its writer's job.
    fn is_superseded(&self, id: &TaskId) -> bool {
        self.engine.state.changed.contains_key(id)
    }

    fn stage<'a>(&self, id: &'a TaskId, sequence: u64) -> io::Result<Option<Job<'a>>> {
        if self.is_superseded(id) {
            return Ok(None);
        }
        let identity = self.engine.state.identity;
        let (record, name) = (self.engine.state.table.get(id), layout::task_file(id));
        let replaces_foreign = match folder::read(self.folder, &name, LARGEST_FILE) {
            Ok(None) => false,
            Ok(Some(bytes)) => {
                let old = format::parse(&bytes);
                let both = record.as_deref().zip(old.as_ref());
                let is_right = both.is_some_and(|(record, old)| record.task == old.task);
                match old.as_ref().and_then(|old| format::sequence_if_ours(old, identity)) {
                    Some(own) if own == sequence && is_right => return Ok(None),
                    Some(own) => own > sequence,
                    // Another clone's file stays while it is right, or each clone would rewrite all that it pulls.
                    None if is_right => return Ok(None),
                    None if both.is_some_and(|(record, old)| record.was_imported_from(&old.task)) => false,
                    // A power cut can leave a file empty.
                    None => !bytes.is_empty() && !adopt::is_kept(self.folder, &name, &bytes),
                }
            }
            Err(_) => true,
        };
        let new = record.map(|record| format::render_record(&record, sequence, identity));
        let path = layout::staged_file(id, sequence, self.engine.machine.random());
        let staged = new.map(|bytes| folder::create(self.folder, &path, &bytes).map(|_| path)).transpose()?;
        Ok(Some(Job { id, sequence, staged, replaces_foreign }))
    }

    fn finish(&mut self, jobs: &mut [Job<'_>], again: &mut HashSet<TaskId>) -> Result<()> {
        if jobs.is_empty() {
            return Ok(());
        }
        self.engine.catch_up()?;
        let names = folder::if_found(self.folder.list(layout::STAGING)).map_err(unwritable)?.unwrap_or_default();
        let mut rivals: HashMap<&str, Vec<(u64, String)>> = HashMap::default();
        for (name, (id, sequence)) in names.iter().filter_map(|name| Some((name, layout::staged_version(name)?))) {
            rivals.entry(id).or_default().push((sequence, format!("{}/{name}", layout::STAGING)));
        }
        let mut removed = Vec::new();
        for job in jobs {
            if self.is_superseded(job.id) {
                continue;
            }
            if job.staged.is_none() {
                removed.push(job.id);
            }
            let rivals = rivals.get(job.id.as_str()).map_or(&[][..], Vec::as_slice);
            if !self.replace(job, rivals).map_err(unwritable)? {
                again.insert(job.id.clone());
            }
        }
        // Nothing can call off a removal, so a late one may have hit the file of a new task with the same id.
        if !removed.is_empty() {
            self.engine.catch_up()?;
            again.extend(removed.into_iter().filter(|id| self.is_superseded(id)).cloned());
        }
        Ok(())
    }

    /// Returns false if another publisher has removed the staged file.
    fn replace(&mut self, job: &mut Job<'_>, rivals: &[(u64, String)]) -> io::Result<bool> {
        let name = layout::task_file(job.id);
        for (_, older) in rivals.iter().filter(|(sequence, _)| *sequence < job.sequence) {
            folder::if_found(self.folder.remove(older))?;
        }
        if job.replaces_foreign {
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
        let kept = format!("{}/{name}.{:016x}", layout::QUARANTINE, self.engine.machine.random());
        folder::ensure_folder(self.folder, layout::QUARANTINE)?;
        if folder::if_found(self.folder.rename(name, &kept))?.is_some() {
            self.warnings.insert(format!("{name} was not written by this store. It is kept as {kept}."));
        }
        Ok(())
    }
}
