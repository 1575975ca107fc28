use std::ops::Deref;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantArray};

use crate::{Origin, TaskId, Timestamp};

/// The version of [`StoredTask`] that this program writes.
pub const SCHEMA_VERSION: u32 = 2;

/// Where a task stands. Only an operation changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    /// Not claimed.
    Pending,
    /// Claimed.
    InProgress,
    /// Done, and waiting for a reviewer.
    InReview,
    /// Set aside until someone unpauses it.
    Paused,
    /// Done. The only status that satisfies a dependency.
    Completed,
    /// Stopped by an error until someone retries it.
    Failed,
    /// Given up.
    Cancelled,
}

impl Status {
    /// Completed or cancelled.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Cancelled)
    }
}

/// A status seen together with the graph and the clock. Derived at each read, never stored.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, Display, EnumString, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    /// Pending, and free to start.
    Ready,
    /// Pending, and waiting for other tasks.
    Blocked,
    /// Pending until `notBefore`.
    Scheduled,
    /// In progress under a live lease.
    Running,
    /// In progress, with its lease over.
    Reclaimable,
    /// See [`Status::InReview`].
    InReview,
    /// See [`Status::Paused`].
    Paused,
    /// See [`Status::Failed`].
    Failed,
    /// See [`Status::Completed`].
    Completed,
    /// See [`Status::Cancelled`].
    Cancelled,
}

impl State {
    /// The status that tasks in this state have.
    pub fn status(self) -> Status {
        match self {
            Self::Ready | Self::Blocked | Self::Scheduled => Status::Pending,
            Self::Running | Self::Reclaimable => Status::InProgress,
            Self::InReview => Status::InReview,
            Self::Paused => Status::Paused,
            Self::Failed => Status::Failed,
            Self::Completed => Status::Completed,
            Self::Cancelled => Status::Cancelled,
        }
    }
}

/// The fields of a task that are stored, in its file and in every reply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTask {
    /// Unique in the store.
    pub id: TaskId,
    /// One line that says what to do.
    pub subject: String,
    /// All that an agent needs to do it.
    pub description: Option<String>,
    /// The tasks that must be completed first.
    pub blocked_by: Vec<TaskId>,
    /// The task that this one is a part of.
    pub parent: Option<TaskId>,
    /// 0 is handed out first, 4 last.
    pub priority: u8,
    /// Names to filter by.
    pub labels: Vec<String>,
    /// Whether another agent must approve the result.
    pub review: bool,
    /// The number of failures at which the task is no longer retried or taken over.
    pub max_attempts: u32,
    /// Any JSON; the store does not look at it.
    pub extra: Option<Value>,

    /// Where the task stands.
    pub status: Status,
    /// The agent that claimed it, while it is in progress.
    pub owner: Option<String>,
    /// When that claim runs out.
    pub lease_expires_at: Option<Timestamp>,
    /// The number of its latest claim. It grows with each claim in the store, so outside systems can fence with it.
    pub claim: Option<u64>,
    /// Fails, rejects, and takeovers from a holder that saved no checkpoint.
    pub failures: u32,
    /// The earliest start after a delayed retry.
    pub not_before: Option<Timestamp>,
    /// Why it was paused, cancelled or rejected.
    pub reason: Option<String>,
    /// What was said when it was unpaused.
    pub answer: Option<String>,

    /// The latest progress note. Earlier ones are in the log.
    pub checkpoint: Option<String>,
    /// Files and other things that the work has made.
    pub artifacts: Vec<String>,
    /// What came of it.
    pub result: Option<String>,
    /// What shows that the result holds.
    pub evidence: Vec<String>,
    /// Why it failed.
    pub error: Option<String>,
    /// Where its last holder worked.
    pub origin: Option<Origin>,

    /// The agent that created it.
    pub created_by: String,
    /// The agent that completed it.
    pub completed_by: Option<String>,
    /// The agent that approved it.
    pub verified_by: Option<String>,
    /// When it was created.
    pub created_at: Timestamp,
    /// When it last changed.
    pub updated_at: Timestamp,
    /// 1 when created, and one more with each change.
    pub version: u64,
    /// See [`SCHEMA_VERSION`].
    pub schema_version: u32,
}

impl StoredTask {
    /// Every field at its default. The journal records a new task as its difference from this.
    pub fn blank(id: TaskId) -> Self {
        Self {
            id,
            subject: String::new(),
            description: None,
            blocked_by: Vec::new(),
            parent: None,
            priority: 2,
            labels: Vec::new(),
            review: false,
            max_attempts: 3,
            extra: None,
            status: Status::Pending,
            owner: None,
            lease_expires_at: None,
            claim: None,
            failures: 0,
            not_before: None,
            reason: None,
            answer: None,
            checkpoint: None,
            artifacts: Vec::new(),
            result: None,
            evidence: Vec::new(),
            error: None,
            origin: None,
            created_by: String::new(),
            completed_by: None,
            verified_by: None,
            created_at: Timestamp::default(),
            updated_at: Timestamp::default(),
            version: 0,
            schema_version: SCHEMA_VERSION,
        }
    }

    /// The task without what only says when it was last touched, or where.
    pub(crate) fn content(&self) -> Value {
        let (created_at, updated_at) = Default::default();
        let timeless = Self { created_at, updated_at, version: 0, claim: None, lease_expires_at: None, ..self.clone() };
        serde_json::json!(timeless)
    }

    /// Whether someone holds the task under a live lease.
    pub fn is_held(&self, now: Timestamp) -> bool {
        self.lease_expires_at.is_some_and(|end| now < end)
    }

    /// Whether it has failed as often as it may.
    pub fn is_exhausted(&self) -> bool {
        self.failures >= self.max_attempts
    }
}

/// A task as a reply gives it: its [stored fields](StoredTask), which it dereferences to, and what follows from them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    /// The stored fields.
    #[serde(flatten)]
    pub stored: StoredTask,
    /// Its state when the reply was made.
    pub state: State,
    /// What it waits for, through blockers, ancestors and children. Empty once it is finished.
    pub waiting_on: Vec<TaskId>,
    /// Its direct dependents. Lists leave this out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Vec<TaskId>>,
}

impl Deref for Task {
    type Target = StoredTask;

    fn deref(&self) -> &StoredTask {
        &self.stored
    }
}
