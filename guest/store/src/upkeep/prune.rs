//! Removing old tasks and history, and the heartbeats that would otherwise pile up.

use taskstore_rules::reply::Pruned;
use taskstore_rules::request::Prune;
use taskstore_rules::{Caller, Error, ErrorCode, Operation, Result, TaskId, View};

use super::compaction::Compaction;
use super::survey::Survey;
use crate::files::adopt;
use crate::files::staging::Staged;
use crate::folder::{self, Folder, unreadable, unwritable};
use crate::layout::{self, Generation, ORIGINALS, PRIVATE, QUARANTINE, STAGING};
use crate::log::{Log, Mark};
use crate::{FolderStore, Machine};

/// A new journal that has not been written to for this long has lost its writer.
const ABANDONED_SECONDS: i64 = 60;

impl<F: Folder + Clone, M: Machine + Clone> FolderStore<F, M> {
    pub(crate) fn prune(&mut self, caller: &Caller, request: &Prune) -> Result<Pruned> {
        // The index can hide damage, and that must refuse the prune before it removes anything.
        self.engine.log.check_file()?;
        self.engine.catch_up()?;
        self.engine.log.read_from(Mark::default(), &mut |_, _| {})?;

        let pruned = Prune::unwrap_reply(self.transact(caller, &request.clone().into())?);
        if self.engine.state.head.sequence == 0 {
            return Ok(pruned);
        }
        let cutoff = request.older_than.map(|days| self.engine.machine.now().minus_days(days));
        if request.dry_run {
            let mut survey = self.sound_survey()?;
            survey.deletions.extend(pruned.removed.iter().map(|id| (id.clone(), u64::MAX)));
            return Ok(Pruned { events: survey.retell(cutoff, |_, _| {})?, ..pruned });
        }
        let erased = self.erase(&Compaction { agent: &caller.agent, operation: "prune", cutoff });
        Ok(Pruned { events: erased.map_err(|cause| half_pruned(&cause))?, ..pruned })
    }

    fn erase(&mut self, compaction: &Compaction<'_>) -> Result<u64> {
        self.follow_commits()?;
        let events = self.compact(compaction)?;
        self.follow_commits()?;
        self.remove_kept_copies()?;
        Ok(events)
    }

    pub(super) fn compact(&mut self, compaction: &Compaction<'_>) -> Result<u64> {
        loop {
            if let Some(events) = self.sound_survey()?.compact(&self.folder, &self.engine.machine, compaction)? {
                return Ok(events);
            }
        }
    }

    fn sound_survey(&self) -> Result<Survey<F, M>> {
        let survey = Survey::take(&self.folder, &self.engine.machine, false)?;
        match survey.gaps.first() {
            Some(gap) => Err(Error::new(ErrorCode::Corrupt, &gap.damage, "Run: taskstore doctor --repair")),
            None => Ok(survey),
        }
    }

    /// The files that still have a deleted task: staged by the dead, brought back by a power cut, or kept as copies.
    fn remove_kept_copies(&mut self) -> Result<()> {
        // A live publisher stages its file again.
        for staged in Staged::all(&self.folder).map_err(unreadable(STAGING))? {
            staged.call_off(&self.folder).map_err(unwritable)?;
        }
        let names = folder::names(&self.folder, layout::ROOT).map_err(unreadable("the folder"))?;
        self.engine.catch_up()?;
        let filed = names.iter().filter_map(|name| layout::task_of(name));
        let revived = filed.filter(|id| self.engine.state.table.was_deleted(id)).collect();
        self.engine.catch_up()?;
        self.publisher().refresh(revived)?;

        let (engine, folder) = (&self.engine, &self.folder);
        let was_deleted = |id: &TaskId| engine.state.table.was_deleted(id) && engine.is_sound();
        adopt::remove_displaced(folder)?;
        for (_, name) in adopt::read_all(folder, ORIGINALS)?.sources().filter(|(id, _)| was_deleted(id)) {
            folder::if_found(folder.remove(&layout::original(name))).map_err(unwritable)?;
        }
        for name in folder::names(folder, QUARANTINE).map_err(unreadable(QUARANTINE))? {
            match name.rsplit_once('.').and_then(|(file, _)| layout::task_of(file)) {
                Some(id) if was_deleted(&id) => folder::discard(folder, &format!("{QUARANTINE}/{name}")),
                Some(_) => {}
                None => {
                    let warning = format!("What a repair or a crash left in {QUARANTINE} may hold pruned text.");
                    self.warnings.insert(warning + " It is yours to delete.");
                }
            }
        }
        Ok(())
    }

    /// Starts a new journal once this one is mostly heartbeats, which bounds its size at twice that of the rest.
    pub(crate) fn shed_heartbeats(&mut self) -> Result<()> {
        let (tally, machine) = (self.engine.state.tally, &self.engine.machine);
        if tally.heartbeats <= machine.tuning().most_heartbeats.max(tally.others).max(2 * self.unshed_heartbeats) {
            return Ok(());
        }
        let names = folder::names(&self.folder, PRIVATE).map_err(unreadable(PRIVATE))?;
        let is_under_way = |journal: Generation| {
            journal.number > self.engine.log.generation.number
                && folder::is_fresh(&self.folder, &journal.journal(), machine.now(), ABANDONED_SECONDS)
        };
        if names.iter().filter_map(|name| Generation::of_journal(name)).any(is_under_way) {
            return Ok(());
        }
        self.unshed_heartbeats = tally.heartbeats;
        let compaction = Compaction { agent: "taskstore", operation: "compact", cutoff: None };
        self.sound_survey()?.compact(&self.folder, &self.engine.machine, &compaction)?;
        self.unshed_heartbeats = 0;
        self.follow_commits()
    }
}

/// The error of a prune that has removed its tasks and not yet their history.
pub fn half_pruned(cause: &Error) -> Error {
    let message = format!("The tasks are removed, but their text may still be in the store. {cause}");
    Error::new(cause.code, message.trim_end_matches(" Nothing was changed."), "Remove the cause, then prune again.")
        .with(|details| details.may_have_been_made = Some(true))
}
