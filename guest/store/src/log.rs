//! What the transaction loop needs from storage. A log decides nothing about tasks.

use serde::{Deserialize, Serialize};
use taskstore_rules::{Result, TaskId};

use crate::commit::Commit;
use crate::state::State;

/// The place just after a commit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    /// How many commits come before it.
    pub sequence: u64,
    /// Where the log keeps the next commit.
    pub position: u64,
    /// Covers every commit before it.
    pub checksum: u64,
    /// How far before `position` the last of them starts.
    pub length: u64,
}

/// A list of commits that only grows, shared by writers that may die or freeze at any step.
pub trait Log {
    /// A commit in the form in which it can be offered at any position, at a cost that does not depend on its size.
    type Staged;

    /// The latest state that can be had without reading commits.
    fn open(&mut self) -> Result<State>;

    /// Whether the log has been found to go on elsewhere, so that no mark holds until it is opened again.
    fn has_moved(&self) -> bool;

    /// Passes each commit after `from` to `each`, with the mark after it. All readers see the same commits in the
    /// same order. If the log is damaged, the intact ones are passed first, and then the error is `corrupt`.
    fn read_from(&mut self, from: Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<()>;

    /// Like [`Log::read_from`], but may leave out the commits up to `after`, and the entries of all but task `id`.
    fn read_events(
        &mut self,
        from: Mark,
        _after: u64,
        _id: Option<&TaskId>,
        each: &mut dyn FnMut(Mark, Commit),
    ) -> Result<()> {
        self.read_from(from, each)
    }

    /// Prepares `commit`. No reader sees it yet.
    fn stage(&mut self, commit: &Commit) -> Result<Self::Staged>;

    /// Adds the commit if the log still ends at `end`, where it was last read to, and returns the new end. `None`
    /// means that the commit was not added and never will be. An error says whether it still may be.
    fn append_if(&mut self, end: Mark, staged: &Self::Staged) -> Result<Option<Mark>>;

    /// Cleans up after a commit that was not added.
    fn abandon(&mut self, staged: Self::Staged);

    /// Makes every commit up to the head of `state` durable, whoever wrote it.
    fn sync(&mut self, state: &State) -> Result<()>;
}
