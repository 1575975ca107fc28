//! What operations answer. Their JSON is what the command line prints with `--json`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Origin, State, StoredTask, Task, TaskId, Timestamp};

macro_rules! replies {
    ($($item:item)*) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        $item
    )*};
}

/// The number of tasks in each state.
pub type Counts = BTreeMap<State, u64>;

replies! {
    /// A task after an operation on it.
    pub struct TaskReply {
        /// The task.
        pub task: Task,
        /// If edges were added: who now waits for whom, in words.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
    }

    /// What a plan changed, or would change.
    pub struct Planned {
        /// New tasks, in the plan's order.
        pub created: Vec<TaskId>,
        /// Tasks edited to match their entries.
        pub updated: Vec<Updated>,
        /// Tasks that were there already.
        pub unchanged: Vec<TaskId>,
        /// The id given to each key.
        pub keys: BTreeMap<String, TaskId>,
        /// The number of entries.
        pub total: u64,
        /// Whether this was only a trial.
        pub dry_run: bool,
    }

    /// What an import changed, or would change.
    pub struct ImportReport {
        /// The tasks in the source: those created, updated, unchanged and kept.
        pub total: u64,
        /// How many are new.
        pub created: u64,
        /// Those that the source had a newer version of.
        pub updated: Vec<Updated>,
        /// How many the store had just so already.
        pub unchanged: u64,
        /// How many differ, but stay as the store has them.
        pub kept: u64,
        /// The further records that did not become a task, such as repeats and tombstones.
        pub skipped: u64,
        /// Whether this was only a trial.
        pub dry_run: bool,
        /// What a person should know.
        pub problems: Vec<Problem>,
    }

    /// Something that does not fit the rules, and what became of it.
    pub struct Problem {
        /// What kind of problem this is.
        pub kind: ProblemKind,
        /// The tasks concerned.
        pub ids: Vec<String>,
        /// The same in words.
        pub message: String,
    }

    /// What a doctor found.
    #[derive(Default)]
    pub struct Diagnosis {
        /// What is wrong now.
        pub problems: Vec<Finding>,
        /// What this call has mended.
        pub repaired: Vec<Finding>,
        /// What this call could not bring back.
        pub lost: Vec<Finding>,
    }

    /// One thing that is wrong with a store.
    pub struct Finding {
        /// What kind of thing this is.
        pub kind: FindingKind,
        /// The tasks concerned.
        pub ids: Vec<String>,
        /// The file concerned, within the store's folder.
        pub path: Option<String>,
        /// The same in words.
        pub message: String,
        /// What to do about it, or what was done.
        pub remedy: String,
    }

    /// What a prune removed, or would remove.
    pub struct Pruned {
        /// The tasks, in creation order.
        pub removed: Vec<TaskId>,
        /// How many events of the log.
        pub events: u64,
        /// Whether this was only a trial.
        pub dry_run: bool,
    }

    /// Every task of a store.
    pub struct Exported {
        /// In creation order.
        pub tasks: Vec<StoredTask>,
    }

    /// A task that a plan or an import changed.
    pub struct Updated {
        /// The task.
        pub id: TaskId,
        /// The fields that differed.
        pub fields: Vec<String>,
    }

    /// A claim, with all that a successor needs.
    pub struct Claimed {
        /// The task, with its checkpoint.
        pub task: Task,
        /// The rest of the hand-over.
        #[serde(flatten)]
        pub handover: Handover,
    }

    /// What comes with a claimed task.
    #[derive(Default)]
    pub struct Handover {
        /// The token that the store made because the caller had none. It is shown only this once.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub token: Option<String>,
        /// What came of the task's blockers, and of its ancestors' blockers.
        pub blockers: Vec<Outcome>,
        /// What came of its children.
        pub children: Vec<Outcome>,
        /// The agent that held it before this claim.
        pub previous_owner: Option<String>,
        /// Where that agent worked.
        pub previous_origin: Option<Origin>,
    }

    /// What came of a completed task.
    pub struct Outcome {
        /// The task.
        pub id: TaskId,
        /// Its subject.
        pub subject: String,
        /// Its result.
        pub result: Option<String>,
        /// Its artifacts.
        pub artifacts: Vec<String>,
        /// Where it was done.
        pub origin: Option<Origin>,
    }

    /// Where an agent left off.
    pub struct Resumed {
        /// The task to work on. Absent only for a shared identity, which is given none.
        pub task: Option<Task>,
        /// The rest of the hand-over.
        #[serde(flatten)]
        pub handover: Handover,
        /// All that this agent and token now hold.
        pub held: Vec<Task>,
        /// What this agent holds under other tokens.
        pub held_elsewhere: Vec<Lease>,
        /// For a shared identity: a warning that another conversation may be doing this work.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub message: Option<String>,
    }

    /// A held task and the end of its lease.
    pub struct Lease {
        /// The task.
        pub id: TaskId,
        /// When others may take it over.
        pub lease_expires_at: Timestamp,
    }

    /// The caller's live leases.
    pub struct Leases {
        /// One for each task that it holds.
        pub leases: Vec<Lease>,
    }

    /// The reply to complete and approve.
    pub struct Completed {
        /// The task: completed, or in review.
        pub task: Task,
        /// The tasks that this call made ready.
        pub unblocked: Vec<TaskId>,
    }

    /// The reply to cancel.
    pub struct Cancelled {
        /// The task.
        pub task: Task,
        /// Unfinished tasks that wait for it, and so cannot start until they are edited or it is reopened.
        pub stranded: Vec<TaskId>,
        /// Its parent, if this call made that ready.
        pub unblocked: Vec<TaskId>,
    }

    /// The reply to reopen.
    pub struct Reopened {
        /// The task.
        pub task: Task,
        /// Tasks that depend on it and have already started.
        pub started: Vec<TaskId>,
    }

    /// One page of tasks.
    pub struct TaskList {
        /// The page.
        pub tasks: Vec<Task>,
        /// How many tasks match, on all pages.
        pub total: u64,
        /// Where to read on, if there is more.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cursor: Option<String>,
    }

    /// Why a task cannot start.
    pub struct Explanation {
        /// The task.
        pub task: Task,
        /// The tree of what it waits for, depth first.
        pub causes: Vec<Cause>,
        /// The commands that would move the root causes on, or the task itself if it waits for nothing.
        pub remedies: Vec<String>,
    }

    /// One line of an [`Explanation`].
    pub struct Cause {
        /// The task that is waited for.
        pub id: TaskId,
        /// Absent if the task is missing.
        pub subject: Option<String>,
        /// Absent if the task is missing.
        pub state: Option<State>,
        /// How the task one level up comes to wait for it.
        pub wait: Wait,
        /// 1 for what the explained task itself waits for.
        pub depth: u32,
        /// Whether an earlier line has this task, and its causes.
        pub repeated: bool,
    }

    /// The store at a glance. Each list has its first 50 tasks.
    pub struct Summary {
        /// Which store this is, as its host names it.
        pub store: Option<String>,
        /// The store's time, which for a database is not this machine's.
        pub now: Timestamp,
        /// The number of tasks.
        pub total: u64,
        /// The number in each state.
        pub counts: Counts,
        /// Tasks in progress.
        pub in_progress: TaskList,
        /// What a claim would hand out.
        pub ready: TaskList,
        /// Tasks that are paused, in review, failed, or out of attempts.
        pub needs_person: TaskList,
    }

    /// What lies ahead.
    pub struct Outlook {
        /// When each task in progress was claimed, where that is known.
        pub held_since: BTreeMap<TaskId, Timestamp>,
        /// The first 50 tasks that wait for one that is cancelled or missing.
        pub stranded: TaskList,
        /// The most unfinished tasks that must be done one after another, in that order.
        pub longest_chain: Vec<TaskId>,
    }

    /// A part of the graph.
    pub struct Drawing {
        /// Each after all that it waits for.
        pub nodes: Vec<Node>,
        /// How many finished tasks are left out.
        pub folded: u64,
        /// How many more the limit has left out.
        pub omitted: u64,
    }

    /// A task in a [`Drawing`].
    pub struct Node {
        /// The task.
        pub id: TaskId,
        /// Its subject.
        pub subject: String,
        /// Its state.
        pub state: State,
        /// Who holds it.
        pub owner: Option<String>,
        /// Its blockers that are in the drawing.
        pub blocked_by: Vec<TaskId>,
        /// Its children that are in the drawing.
        pub children: Vec<TaskId>,
    }

    /// A stretch of the log.
    pub struct History {
        /// Oldest first.
        pub events: Vec<Event>,
        /// How many events match, including those that a limit left out.
        pub total: u64,
        /// The store's latest commit: pass it as `after` to read only what is new.
        pub sequence: u64,
    }

    /// One commit's change to one task.
    pub struct Event {
        /// The commit's number, from 1.
        pub sequence: u64,
        /// When.
        pub at: Timestamp,
        /// Who.
        pub agent: String,
        /// What.
        pub operation: String,
        /// To which task.
        pub id: TaskId,
        /// The new value of each field that changed.
        pub changes: Map<String, Value>,
    }
}

impl Exported {
    /// The export format: each task as JSON, with a line break.
    pub fn json_lines(&self) -> impl Iterator<Item = String> {
        self.tasks.iter().map(|task| serde_json::to_string(task).expect("a task always serializes") + "\n")
    }
}

/// How one task comes to wait for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    /// It is in `blockedBy`.
    Blocker,
    /// It is in an ancestor's `blockedBy`.
    InheritedBlocker,
    /// It is an ancestor that is paused, cancelled or missing.
    Ancestor,
    /// It is an unfinished child.
    Child,
}

/// The kinds of [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ProblemKind {
    /// A file or record was left out, because it is damaged.
    Unreadable,
    /// A file or record was passed over.
    NotATask,
    /// A file has git's conflict markers.
    MergeConflict,
    /// Several records have one id.
    DuplicateId,
    /// The source says that the task was deleted.
    Tombstone,
    /// A tool's own record is not offered as work.
    Bookkeeping,
    /// A status word is not known, so the task is paused.
    UnknownStatus,
    /// An id, subject or edge had to be changed to fit.
    Adjusted,
    /// A blocker does not exist, and goes on blocking.
    MissingBlocker,
    /// A parent does not exist, or cannot be one.
    MissingParent,
    /// Tasks wait for each other.
    Cycle,
    /// A task is completed, and one of its blockers is not.
    FinishedEarly,
    /// The store's version stays.
    Older,
    /// The task is held, so the source's version waits.
    Held,
    /// The task was deleted from the store.
    Deleted,
}

/// The kinds of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    /// A task file that this store did not write.
    ForeignFile,
    /// A file in a task file's place that cannot be read as one.
    DamagedFile,
    /// A task has no file.
    MissingFile,
    /// A task file shows an earlier commit than it should.
    StaleFile,
    /// Commits that were on disk are altered or missing.
    DamagedJournal,
    /// A part of the index does not agree with the journal.
    StaleIndex,
    /// A file of a process that died.
    Leftover,
    /// An unfinished task is blocked by one that does not exist.
    MissingBlocker,
    /// An unfinished task is a part of one that does not exist.
    MissingParent,
    /// Tasks wait for each other.
    Cycle,
}

impl Finding {
    /// A finding about no task and no file in particular.
    pub fn new(kind: FindingKind, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { kind, ids: Vec::new(), path: None, message: message.into(), remedy: remedy.into() }
    }

    /// Names the tasks concerned.
    #[must_use]
    pub fn about(self, ids: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self { ids: ids.into_iter().map(|id| id.as_ref().to_owned()).collect(), ..self }
    }

    /// Names the file concerned.
    #[must_use]
    pub fn at(self, path: impl Into<String>) -> Self {
        Self { path: Some(path.into()), ..self }
    }
}
