//! A store as its journal alone has it, read from the first line with a handle of its own.

use foldhash::HashMap;
use taskstore_rules::{Result, TaskId};

use crate::Machine;
use crate::commit::Commit;
use crate::folder::Folder;
use crate::journal::{Gap, Journal};
use crate::layout::RunName;
use crate::log::{Log, Mark};
use crate::state::State;

pub struct Survey<F: Folder, M> {
    pub journal: Journal<F, M>,
    /// With no base.
    pub state: State,
    /// The latest commit that deleted each task.
    pub deletions: HashMap<TaskId, u64>,
    /// Also those in the journals that lead to this one.
    pub gaps: Vec<Gap>,
    /// The runs of the index that do not agree with the journal, if that was asked.
    pub unsound_runs: Vec<RunName>,
}

impl<F: Folder + Clone, M: Machine + Clone> Survey<F, M> {
    pub fn take(folder: &F, machine: &M, checks_index: bool) -> Result<Self> {
        let (mut journal, mut gaps) = (Journal::new(folder.clone(), machine.clone()), Vec::new());
        journal.side_files = Some(Default::default());
        loop {
            let indexed = journal.open()?.head;
            let (chain, mut agrees) = (journal.index.chain.clone(), true);
            let (mut state, mut deletions) = (State::default(), HashMap::default());
            let end = journal.salvage(Mark::default(), &mut gaps, &mut |mark, commit| {
                note_deletions(&mut deletions, mark, &commit);
                state.apply(mark, commit, |_| {});
                if checks_index && mark == indexed {
                    state.table.reshelve();
                    agrees = chain.agrees_with(&state);
                }
            })?;
            if !gaps.is_empty() {
                journal.move_past_broken_stub(state.head)?;
            }
            if !journal.has_moved() {
                state.head = end;
                state.table.reshelve();
                let is_here = |run: &RunName| run.generation == journal.generation;
                let mut unsound_runs: Vec<_> = journal.index.distrusted.iter().copied().filter(is_here).collect();
                unsound_runs.extend(chain.0.iter().map(|run| run.name).filter(|_| !agrees));
                return Ok(Self { journal, state, deletions, gaps, unsound_runs });
            }
        }
    }
}

fn note_deletions(deletions: &mut HashMap<TaskId, u64>, mark: Mark, commit: &Commit) {
    for entry in commit.changes.iter().filter(|entry| entry.delete) {
        let sequence = deletions.entry(entry.id.clone()).or_default();
        *sequence = entry.sequence.unwrap_or(mark.sequence).max(*sequence);
    }
}
