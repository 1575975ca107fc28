//! Piecing the tasks together from a damaged journal, the index and the task files.

use std::io;

use foldhash::HashMap;
use itertools::Itertools;
use taskstore_rules::batch::Incoming;
use taskstore_rules::reply::{Finding, FindingKind, Problem, ProblemKind};
use taskstore_rules::view::Graph;
use taskstore_rules::{Custody, Record, Result, TaskId, Timestamp, View};

use super::survey::Survey;
use crate::commit::Entry;
use crate::files::LARGEST_FILE;
use crate::files::format::{self, TaskFile};
use crate::folder::{self, File, Folder, unreadable, unwritable};
use crate::journal::Gap;
use crate::layout::{self, Generation, QUARANTINE, SIDE_FILES};
use crate::log::Mark;
use crate::state::State;
use crate::table::{Row, Table};
use crate::{Machine, watermark};

const LOST_SUBJECT: &str = "(the subject was lost)";

impl<F: Folder + Clone, M: Machine + Clone> Survey<F, M> {
    /// Replaces the state with the best that can be had, and says what that may lack.
    pub fn recover(&mut self, folder: &F, machine: &M) -> Result<Vec<Finding>> {
        self.journal.open_for_repair()?;
        let published = watermark::read(folder).sequence;
        let mut state = self.journal.index.chain.unpacked().unwrap_or_default();
        let identity = self.identity(&state);
        let mut files = read_task_files(folder, identity)?;
        let filed: HashMap<TaskId, u64> = files.iter().map(|(id, file)| (id.clone(), file.sequence)).collect();

        let (mut gaps, mut snapshot_at) = (Vec::new(), 0);
        let end = self.journal.salvage(state.head, &mut gaps, &mut |mark, commit| {
            snapshot_at = if commit.snapshot.is_some() { mark.sequence } else { snapshot_at };
            for entry in commit.changes.iter().filter(|_| !commit.past) {
                // The file may hold what lost commits did before this one.
                if files.get(&entry.id).is_some_and(|file| file.sequence < entry.sequence.unwrap_or(mark.sequence)) {
                    files.remove(&entry.id).into_iter().for_each(|file| take_in(&mut state.table, file));
                }
            }
            state.apply(mark, commit, |_| {});
        })?;
        let known_to = gaps.first().map_or(u64::MAX, |gap| gap.from.sequence.max(snapshot_at));
        for file in files.into_values().sorted_unstable_by_key(|file| file.sequence) {
            if file.sequence > known_to || !state.table.was_deleted(&file.task.id) {
                take_in(&mut state.table, file);
            }
        }
        state.table.totals.identity = identity.unwrap_or_else(|| machine.random());
        // The lost commits may have handed out claim numbers, which must never come again.
        let lost_commits =
            gaps.iter().map(|gap| gap.to.sequence.saturating_sub(gap.from.sequence)).fold(0, u64::saturating_add);
        state.table.totals.last_claim = state.table.totals.last_claim.saturating_add(lost_commits);

        let rows = make_whole(&mut state.table);
        let latest = rows.iter().map(|row| row.sequence).chain([end.sequence, published, 1]).max().unwrap_or(1);
        let is_vouched_for = |row: &&Row| {
            let lost_to = gaps.last().map_or(0, |gap| gap.to.sequence);
            let is_filed = filed.get(&row.record.task.id).is_some_and(|at| published.max(*at) >= lost_to);
            gaps.is_empty() || is_filed
        };
        let doubtful =
            rows.iter().filter(|row| !is_vouched_for(row)).map(|row| row.record.task.id.to_string()).collect_vec();
        let mut lost =
            self.gaps.iter().filter(|gap| gap.journal == self.journal.generation).map(lost_history).collect_vec();
        let predicate = "have no task file that shows what the lost commits did to them";
        let remedy = "Check that they are as they should be. A deletion among those commits is undone.";
        let doubt = Problem::about_all(ProblemKind::Unreadable, doubtful, predicate);
        lost.extend(doubt.map(|it| Finding::new(FindingKind::DamagedJournal, it.message, remedy).about(it.ids)));
        self.state = State { head: Mark { sequence: latest, ..end }, ..state };
        Ok(lost)
    }

    /// If just the first commit is lost, the second has its checksum.
    fn identity(&self, indexed: &State) -> Option<u64> {
        let after_first = self.gaps.iter().find(|gap| gap.journal == Generation::FIRST && gap.to.sequence == 1);
        let known = [indexed, &self.state].map(|state| state.table.totals.identity);
        known.into_iter().chain(after_first.map(|gap| gap.to.checksum)).find(|identity| *identity != 0)
    }

    /// Keeps the damaged journals and their side files, which the new journal displaces.
    pub fn keep_damaged(&self, folder: &F, machine: &M) -> Result<()> {
        let journals = self.gaps.iter().map(|gap| gap.journal);
        let journals = [Generation::FIRST].into_iter().chain(journals).chain([self.journal.generation]).dedup();
        for path in journals.map(Generation::journal) {
            // A copy, because those who have the file open must see it lose its last name.
            copy(folder, &path, &layout::quarantined(&path, machine.random())).map_err(unwritable)?;
        }
        for name in folder::names(folder, SIDE_FILES).map_err(unreadable(SIDE_FILES))? {
            keep_in_quarantine(folder, &format!("{SIDE_FILES}/{name}"), machine.random())?;
        }
        folder::ensure_folder(folder, QUARANTINE).map_err(unwritable)?;
        folder::sync_name(folder, &layout::quarantined("", 0)).map_err(unwritable)
    }
}

/// Gives a file a second name, under which it outlives being removed.
pub fn keep_in_quarantine(folder: &impl Folder, path: &str, nonce: u64) -> Result<()> {
    folder::quarantine(folder, path, nonce, Folder::link).map(drop).map_err(unwritable)
}

fn copy(folder: &impl Folder, from: &str, to: &str) -> io::Result<()> {
    let Some(original) = folder::if_found(folder.open(from, folder::Access::Read))? else { return Ok(()) };
    let (copy, mut offset) = (folder::create(folder, to, &[])?, 0);
    for chunk in folder::chunks(&original, 0) {
        let chunk = chunk?;
        folder::write_all(&copy, offset, &chunk)?;
        offset += chunk.len() as u64;
    }
    copy.sync()
}

fn lost_history(Gap { journal, from, to, .. }: &Gap) -> Finding {
    let message = match to.sequence.checked_sub(from.sequence) {
        Some(1) => format!("Commit {} is gone from the log.", to.sequence),
        Some(2..) => format!("Commits {} to {} are gone from the log.", from.sequence + 1, to.sequence),
        _ => format!("What the journal held from byte {} on, up to its next whole line, is gone.", from.position),
    };
    let remedy = format!("Its bytes are kept in {QUARANTINE}. A claim that was made there must be made again.");
    Finding::new(FindingKind::DamagedJournal, message, remedy).at(journal.journal())
}

/// Those that this store wrote; or, where nothing tells which store this is, all that any store wrote.
fn read_task_files(folder: &impl Folder, identity: Option<u64>) -> Result<HashMap<TaskId, TaskFile>> {
    let mut files = HashMap::default();
    for name in folder::names(folder, layout::ROOT).map_err(unreadable("the folder"))? {
        let Some(id) = layout::task_of(&name) else { continue };
        let bytes = match folder::read(folder, &name, LARGEST_FILE) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => None,
            read => read.map_err(unreadable(&name))?,
        };
        let is_ours =
            |file: &TaskFile| identity.is_none_or(|identity| format::sequence_if_ours(file, identity).is_some());
        let file = bytes.as_deref().and_then(format::parse).filter(|file| file.task.id == id && is_ours(file));
        files.extend(file.map(|file| (id, file)));
    }
    Ok(files)
}

/// Takes a task from its file, unless the table has a later version.
fn take_in(table: &mut Table, TaskFile { mut task, order, sequence, .. }: TaskFile) {
    let known = table.row(&task.id);
    if known.as_ref().is_some_and(|row| row.sequence > sequence) {
        return;
    }
    let known = known.map(|row| row.record);
    let custody = match known.as_deref().filter(|known| known.custody.definition != Default::default()) {
        Some(known) if known.task == task => known.custody.clone(),
        Some(known) => {
            let holder = known.custody.holder.clone().filter(|_| known.task.claim == task.claim);
            Custody { holder, sealed: true, settlement: None, ..known.custody.clone() }
        }
        None => {
            let incoming = Incoming { task: task.clone(), token: None, is_native: true };
            let holder = known.filter(|known| known.task.claim == task.claim).and_then(|it| it.custody.holder.clone());
            Custody { holder, ..incoming.into_record(Timestamp::default()).custody }
        }
    };
    // Nobody can prove a claim whose token is lost, so it holds nobody up.
    task.lease_expires_at.take_if(|_| custody.holder.is_none());
    table.apply(Entry::whole(&Record { task, custody, order }, sequence), sequence);
}

/// Gives each task a place of its own in creation order, and a subject. Returns them in that order.
fn make_whole(table: &mut Table) -> Vec<Row> {
    let rows = table.delta.rows.values().flatten().cloned();
    let rows = rows.sorted_unstable_by_key(|row| (row.record.order, row.record.task.id.clone())).collect_vec();
    let mut order = 0_u64;
    for row in &rows {
        order = row.record.order.max(order.saturating_add(1));
        let mut record = Record { order, ..Record::clone(&row.record) };
        if record.task.subject.is_empty() {
            LOST_SUBJECT.clone_into(&mut record.task.subject);
        }
        if table.get(&record.task.id).as_deref() != Some(&record) {
            table.apply(Entry::whole(&record, row.sequence), row.sequence);
        }
    }
    rows
}
