//! Writes a new journal: a snapshot of the tasks, and then the history that is kept.

use std::mem;

use itertools::Itertools;
use taskstore_rules::{Result, Timestamp};

use super::survey::Survey;
use crate::commit::{Commit, Entry, Snapshot};
use crate::folder::{self, Folder, unwritable};
use crate::history::Sieve;
use crate::index::Index;
use crate::journal::Successor;
use crate::log::{Log, Mark};
use crate::state::State;
use crate::table::Delta;
use crate::{Machine, layout, watermark};

const ENTRIES_PER_LINE: usize = 256;

/// Who compacts, and which history goes besides heartbeats.
pub struct Compaction<'a> {
    pub agent: &'a str,
    pub operation: &'a str,
    /// Drops the events up to this time, and all those of deleted tasks.
    pub cutoff: Option<Timestamp>,
}

impl<F: Folder + Clone, M: Machine + Clone> Survey<F, M> {
    /// Passes on what is kept of each commit's events. Returns how many are dropped.
    pub fn retell(&mut self, cutoff: Option<Timestamp>, mut keep: impl FnMut(u64, Commit)) -> Result<u64> {
        let (mut sieve, mut dropped, mut gaps, end) = (Sieve::default(), 0, Vec::new(), self.state.head);
        self.journal.salvage(Mark::default(), &mut gaps, &mut |Mark { sequence, position, .. }, mut commit| {
            if position > end.position {
                return;
            }
            sieve.sift(&mut commit);
            let told = commit.changes.len();
            if let Some(cutoff) = cutoff {
                let is_deleted = |entry: &Entry| self.deletions.get(&entry.id).is_some_and(|at| sequence <= *at);
                commit.changes.retain(|entry| commit.at > cutoff && !is_deleted(entry));
            }
            // A prune's own events are not what it was asked to remove.
            dropped +=
                if commit.operation == "prune" && !commit.past { 0 } else { (told - commit.changes.len()) as u64 };
            keep(sequence, Commit { past: true, ..commit });
        })?;
        Ok(dropped)
    }

    /// Puts a new journal in this one's place. Returns how many events it drops, or `None` if another got there first.
    pub fn compact(mut self, folder: &F, machine: &M, compaction: &Compaction<'_>) -> Result<Option<u64>> {
        let (end, is_repair) = (self.state.head, !self.gaps.is_empty());
        if !is_repair {
            // The mere name of a later journal bears witness that this one has a commit on disk.
            self.journal.sync(&self.state)?;
        }
        let mut successor = self.journal.start_successor()?;
        let outcome = self.write(&mut successor, folder, machine, compaction).and_then(|dropped| {
            Ok((!self.journal.has_moved() && self.journal.hand_over(&mut successor, end, is_repair)?)
                .then_some(dropped))
        });
        self.journal.put_away_candidate();
        match &outcome {
            Ok(Some(_)) => {
                self.journal.move_on()?;
                self.journal.retire_predecessors(successor.end)?;
            }
            Err(error) if error.details.may_have_been_made == Some(true) => {}
            _ => {
                folder::discard(folder, &successor.generation.journal());
                self.journal.index.remove_all(successor.generation);
            }
        }
        outcome
    }

    fn write(
        &mut self,
        successor: &mut Successor<F::File>,
        folder: &F,
        machine: &M,
        compaction: &Compaction<'_>,
    ) -> Result<u64> {
        // Only the journal says which task files are to go, so it must say so until they are gone for good.
        let published = watermark::read(folder).sequence;
        folder.sync_folder(layout::ROOT).map_err(unwritable)?;
        let (Delta { rows, deleted, .. }, sequence) =
            (mem::take(&mut self.state.table.delta), self.state.head.sequence);
        let is_unpublished = |(id, at): &(_, &u64)| **at > published && rows.get(*id).is_none_or(Option::is_none);
        let removals = self.deletions.iter().filter(is_unpublished).sorted_unstable();
        let removals = removals.map(|(id, at)| Entry::removal(id.clone(), *at)).collect_vec();
        let tasks = rows.into_values().flatten().sorted_unstable_by_key(|row| row.record.order).map(|row| row.entry());

        let (agent, operation) = (compaction.agent.to_owned(), compaction.operation.to_owned());
        let totals = self.state.table.totals;
        let snapshot = |deleted, changes| {
            let (agent, operation, snapshot) = (agent.clone(), operation.clone(), Some(Snapshot { totals, deleted }));
            Commit { at: machine.now(), agent, operation, past: false, snapshot, changes }
        };
        let mut state = State::default();
        let mut push = |successor: &mut Successor<F::File>, sequence, commit| {
            state.apply(successor.push(sequence, &commit), commit, |_| {});
        };
        for digests in &deleted.into_iter().chunks(4 * ENTRIES_PER_LINE) {
            push(successor, sequence, snapshot(digests.collect(), Vec::new()));
        }
        for entries in &tasks.chain(removals).chunks(ENTRIES_PER_LINE) {
            push(successor, sequence, snapshot(Vec::new(), entries.collect()));
        }
        let dropped = self.retell(compaction.cutoff, |sequence, mut commit| {
            for entries in &mem::take(&mut commit.changes).into_iter().chunks(ENTRIES_PER_LINE) {
                push(successor, sequence, commit.with(entries.collect()));
            }
        })?;
        // A last line that is quick to check, and that bears witness to all before it.
        successor.sync(machine)?;
        push(successor, sequence, snapshot(Vec::new(), Vec::new()));
        successor.sync(machine)?;

        // Without it, everyone's next call would read all the above.
        state.table.reshelve();
        if state.table.delta.rows.len() as u64 + state.tally.others >= machine.tuning().first_run {
            Index::new(folder.clone(), machine.clone()).extend(successor.generation, &state).ok();
        }
        Ok(dropped)
    }
}
