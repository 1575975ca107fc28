//! Checks all that a store has on disk against its journal, and mends it.

use itertools::Itertools;
use taskstore_rules::reply::{Diagnosis, Finding, FindingKind};
use taskstore_rules::request::Doctor;
use taskstore_rules::{Caller, Operation, Request, Result, TaskId};

use super::compaction::Compaction;
use super::recovery::keep_in_quarantine;
use super::survey::Survey;
use crate::files::adopt;
use crate::files::judge::{Verdict, judge};
use crate::folder::{self, Folder, unreadable, unwritable};
use crate::journal::Gap;
use crate::layout::{self, QUARANTINE};
use crate::state::State;
use crate::table::Table;
use crate::{FolderStore, Machine, watermark};

/// One is enough, unless the disk goes on damaging what is written.
const MOST_REPAIRS: usize = 3;
const REPAIR: &str = "Run: taskstore doctor --repair";

impl<F: Folder + Clone, M: Machine + Clone> FolderStore<F, M> {
    pub(crate) fn doctor(&mut self, caller: &Caller, request: &Doctor) -> Result<Diagnosis> {
        // Refuses a caller who may not repair, before anything is touched.
        self.graph_flaws(caller, request, &Table::default())?;
        let mut diagnosis = Diagnosis::default();
        let mut survey = Survey::take(&self.folder, &self.engine.machine, true)?;
        for repairs_left in (0..=MOST_REPAIRS).rev() {
            if survey.gaps.is_empty() {
                break;
            }
            let remedy = "Restore a backup. Or, to go on without those commits, run: taskstore doctor --repair";
            let finding =
                |gap: &Gap| Finding::new(FindingKind::DamagedJournal, &gap.damage, remedy).at(gap.journal.journal());
            let damage = survey.gaps.iter().map(finding).collect_vec();
            if !request.repair || repairs_left == 0 {
                // Nothing else can be judged against such a journal.
                return Ok(Diagnosis { problems: damage, ..diagnosis });
            }
            if let Some(lost) = self.repair_journal(survey, caller)? {
                let remedy = format!("A new journal has taken its place, and it is kept in {QUARANTINE}.");
                diagnosis.repaired.extend(damage.into_iter().map(|it| Finding { remedy: remedy.clone(), ..it }));
                diagnosis.lost.extend(lost);
            }
            survey = Survey::take(&self.folder, &self.engine.machine, true)?;
        }
        if survey.state.head.sequence == 0 {
            return self.doctor_without_journal(caller, request);
        }
        let mut found = self.check_index(&survey, request.repair)?;
        found.extend(self.check_leftovers(&survey, caller, request.repair)?);
        if request.repair {
            self.engine.forget();
            self.follow_commits()?;
        }
        found.extend(self.check_task_files(&survey.state, request.repair)?);
        if request.repair { &mut diagnosis.repaired } else { &mut diagnosis.problems }.extend(found);
        diagnosis.problems.extend(self.graph_flaws(caller, request, &survey.state.table)?);
        Ok(diagnosis)
    }

    fn graph_flaws(&mut self, caller: &Caller, request: &Doctor, table: &Table) -> Result<Vec<Finding>> {
        let (request, now) = (Request::from(request.clone()), self.engine.machine.now());
        Ok(Doctor::unwrap_reply(self.engine.decide(caller, &request, now, Some(table))?.0.reply).problems)
    }

    /// The task files are all there is, so none is moved.
    fn doctor_without_journal(&mut self, caller: &Caller, request: &Doctor) -> Result<Diagnosis> {
        let found = adopt::read_all(&self.folder, layout::ROOT)?;
        let remedy = "Mend it, or move it away. Until then its task counts as missing.";
        let mut problems =
            found.warnings.iter().map(|it| Finding::new(FindingKind::DamagedFile, it, remedy)).collect_vec();
        problems.extend(self.graph_flaws(caller, request, &found.table())?);
        Ok(Diagnosis { problems, ..Diagnosis::default() })
    }

    /// Returns what is lost, or `None` if another repair has got there first.
    fn repair_journal(&mut self, mut survey: Survey<F, M>, caller: &Caller) -> Result<Option<Vec<Finding>>> {
        let (folder, machine) = (&self.folder, &self.engine.machine);
        let lost = survey.recover(folder, machine)?;
        survey.keep_damaged(folder, machine)?;
        let compaction = Compaction { agent: &caller.agent, operation: "repair", cutoff: None };
        Ok(survey.compact(folder, machine, &compaction)?.map(|_| lost))
    }

    fn check_index(&mut self, survey: &Survey<F, M>, repairs: bool) -> Result<Vec<Finding>> {
        let mut found = Vec::new();
        for path in survey.unsound_runs.iter().map(|run| run.path()) {
            let remedy = if repairs { self.set_aside(&path)? } else { format!("It is only a cache. {REPAIR}") };
            found.push(
                Finding::new(FindingKind::StaleIndex, format!("{path} does not agree with the journal."), remedy)
                    .at(path),
            );
        }
        Ok(found)
    }

    fn set_aside(&self, path: &str) -> Result<String> {
        let kept =
            folder::quarantine(&self.folder, path, self.engine.machine.random(), F::rename).map_err(unwritable)?;
        Ok(kept.map_or("It is gone.".to_owned(), |kept| format!("It is kept as {kept}.")))
    }

    fn check_task_files(&mut self, surveyed: &State, repairs: bool) -> Result<Vec<Finding>> {
        let mut names = folder::names(&self.folder, layout::ROOT).map_err(unreadable("the folder"))?;
        names.retain(|name| layout::is_task_file(name));
        names.extend(
            surveyed.table.delta.rows.iter().filter(|(_, row)| row.is_some()).map(|(id, _)| layout::task_file(id)),
        );
        let (mut found, mut due) = (Vec::new(), Vec::new());
        for name in names.into_iter().sorted_unstable().dedup() {
            let id = layout::task_of(&name);
            if self.verdict(&name, id.as_ref(), surveyed)?.0 == Verdict::Current {
                continue;
            }
            let Some((verdict, has_task)) = self.settled_verdict(&name, id.as_ref())? else { continue };
            let (kind, what, remedy) = match verdict {
                Verdict::Missing => (FindingKind::MissingFile, "is missing", REPAIR.to_owned()),
                Verdict::Foreign | Verdict::Ahead(_) => (
                    FindingKind::ForeignFile,
                    "was not written by this store, and changes nothing",
                    "To take it in, import it. To set it aside, run: taskstore doctor --repair".to_owned(),
                ),
                Verdict::Damaged => {
                    (FindingKind::DamagedFile, "is not a task file, and changes nothing", REPAIR.to_owned())
                }
                _ => (FindingKind::StaleFile, "is out of date", REPAIR.to_owned()),
            };
            let mut done = Vec::new();
            if repairs && verdict != Verdict::Missing {
                done.push(self.set_aside(&name)?);
            }
            done.extend(has_task.then(|| "It is written anew from the journal.".to_owned()));
            let remedy = if repairs { done.join(" ") } else { remedy };
            found.push(
                Finding::new(kind, format!("{name} {what}."), remedy).about(id.iter().filter(|_| has_task)).at(name),
            );
            due.extend(id);
        }
        if repairs {
            self.engine.catch_up()?;
            self.publisher().refresh(due)?;
        }
        Ok(found)
    }

    /// Also returns the commit that the file should show, if it has a task.
    fn verdict(&self, name: &str, id: Option<&TaskId>, state: &State) -> Result<(Verdict, Option<u64>)> {
        let row = id.and_then(|id| state.table.row(id));
        let (record, sequence) = (row.as_ref().map(|row| &*row.record), row.as_ref().map(|row| row.sequence));
        let verdict =
            judge(&self.folder, name, record, sequence.unwrap_or(state.head.sequence), state.table.totals.identity);
        Ok((verdict.map_err(unreadable(name))?, sequence))
    }

    /// What is wrong with a file, and whether it has a task; `None` if a writer is still to see to it.
    fn settled_verdict(&mut self, name: &str, id: Option<&TaskId>) -> Result<Option<(Verdict, bool)>> {
        loop {
            let published = watermark::read(&self.folder).sequence;
            self.engine.log.check_file()?;
            self.engine.catch_up()?;
            let (verdict, sequence) = self.verdict(name, id, &self.engine.state)?;
            let is_lagging = sequence.unwrap_or(self.engine.state.head.sequence) > published;
            if !self.engine.is_sound() {
                continue;
            }
            // The file may be that of a commit made just now.
            self.engine.catch_up()?;
            let is_unchanged = id.and_then(|id| self.engine.state.table.row(id)).map(|row| row.sequence) == sequence;
            let is_wrong = match verdict {
                Verdict::Current => false,
                Verdict::Missing | Verdict::Stale => !is_lagging,
                Verdict::Ahead(sequence) => sequence > self.engine.state.head.sequence,
                Verdict::Foreign | Verdict::Damaged => true,
            };
            if is_unchanged && self.engine.is_sound() {
                return Ok(is_wrong.then_some((verdict, sequence.is_some())));
            }
        }
    }

    fn check_leftovers(&mut self, survey: &Survey<F, M>, caller: &Caller, repairs: bool) -> Result<Vec<Finding>> {
        let (mut leftovers, mut found) = (survey.leftovers(&self.folder, &self.engine.machine)?, Vec::new());
        leftovers.retain(|leftover| self.engine.log.candidate.as_ref().is_none_or(|own| own.path != leftover.path));
        for leftover in &leftovers {
            let remedy = match (repairs, leftover.needs_new_journal) {
                (false, _) => format!("It only takes up room. {REPAIR}"),
                (true, false) => self.set_aside(&leftover.path)?,
                (true, true) => {
                    keep_in_quarantine(&self.folder, &leftover.path, self.engine.machine.random())?;
                    format!("It is kept in {QUARANTINE}.")
                }
            };
            let message = format!("{} was left by a process that did not finish.", leftover.path);
            found.push(Finding::new(FindingKind::Leftover, message, remedy).at(&leftover.path));
        }
        if repairs && leftovers.iter().any(|leftover| leftover.needs_new_journal) {
            self.compact(&Compaction { agent: &caller.agent, operation: "repair", cutoff: None })?;
        }
        Ok(found)
    }
}
