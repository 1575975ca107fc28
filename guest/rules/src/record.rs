use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::{Status, StoredTask, TaskId, Timestamp};

/// All that the store knows of one task.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// What callers see.
    pub task: StoredTask,
    /// What only the journal holds.
    pub custody: Custody,
    /// Its place in creation order, given when its creation is committed.
    pub order: u64,
}

/// What decides who may change a task. It appears in no reply and no task file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Custody {
    /// The work fields as first created, to tell a repeated create from a clash.
    pub definition: Digest,
    /// Set once the task is claimed, or changed by an agent other than its creator.
    pub sealed: bool,
    /// Whoever claimed it last.
    pub holder: Option<Holder>,
    /// The release, complete or fail by which that holder gave the task its present status.
    pub settlement: Option<Digest>,
    /// What the latest import brought, if one did.
    pub imported: Option<Imported>,
}

/// The common ancestor for the next import, which tells a change in the source from one in the store.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Imported {
    /// The task as the source had it.
    pub content: Digest,
    /// Its version in the store just afterwards.
    pub version: u64,
}

/// The latest claim on a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    /// The agent's name.
    pub agent: String,
    /// The hash of its token.
    pub token_hash: Digest,
    /// How long the lease was claimed for.
    pub lease_seconds: u32,
    /// Whether this token has saved a checkpoint.
    pub checkpointed: bool,
    /// When it claimed, unless the claim was imported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Timestamp>,
}

impl Record {
    /// A task with every field at its default, last in creation order.
    pub fn blank(id: TaskId) -> Self {
        Self { task: StoredTask::blank(id), custody: Custody::default(), order: u64::MAX }
    }

    /// The one way to change a status, so that no owner, lease or delay outlives the status that it belongs to.
    pub(crate) fn enter(&mut self, status: Status) {
        self.task.status = status;
        self.task.owner = None;
        self.task.lease_expires_at = None;
        self.custody.settlement = None;
        if !matches!(status, Status::Pending | Status::Paused) {
            self.task.not_before = None;
        }
    }
}

/// The first 128 bits of a SHA-256 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest(#[serde(with = "hex")] pub [u8; 16]);

impl Digest {
    pub(crate) fn of(value: &impl Serialize) -> Self {
        let hash = Sha256::digest(serde_json::to_vec(value).expect("strings and numbers always serialize"));
        Self(std::array::from_fn(|index| hash[index]))
    }

    /// What a store remembers of a deleted task, in place of its id.
    pub fn of_id(id: &TaskId) -> Self {
        Self::of(&("id", id))
    }

    pub(crate) fn of_token(token: &str) -> Self {
        Self::of(&("token", token))
    }

    pub(crate) fn of_content(task: &StoredTask) -> Self {
        Self::of(&task.content())
    }

    /// Blockers and labels are sets here: naming them in another order defines the same work.
    pub(crate) fn of_work(task: &StoredTask) -> Self {
        let mut extra = task.extra.clone();
        extra.iter_mut().for_each(serde_json::Value::sort_all_objects);
        let (blockers, labels) = (sorted(&task.blocked_by), sorted(&task.labels));
        let StoredTask { subject, description, parent, priority, review, max_attempts, .. } = task;
        Self::of(&(subject, description, blockers, parent, priority, labels, review, max_attempts, extra))
    }
}

fn sorted<T: Ord>(items: &[T]) -> Vec<&T> {
    let mut items: Vec<&T> = items.iter().collect();
    items.sort_unstable();
    items
}
