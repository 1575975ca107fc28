use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use crate::reply::{Counts, Lease};
use crate::{Status, TaskId, Timestamp};

/// The outcome of a request.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused, or why the store could not serve it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ErrorCode {
    /// A field is missing, unknown or malformed.
    InvalidArgument,
    /// A value or the store would pass one of the [limits](crate::limits).
    LimitExceeded,
    /// No task has that id.
    NotFound,
    /// The request contradicts what is stored.
    Conflict,
    /// The task is not at the expected version.
    VersionConflict,
    /// The change would make a task wait for itself.
    Cycle,
    /// The task still waits for others.
    Blocked,
    /// The task is held under a live lease.
    AlreadyClaimed,
    /// Another agent or token holds the task.
    NotOwner,
    /// The caller's lease has ended.
    LeaseExpired,
    /// The operation does not start from the task's status.
    WrongStatus,
    /// The task has failed `maxAttempts` times.
    AttemptsExhausted,
    /// The caller's role does not allow this.
    Forbidden,
    /// No task can be claimed now.
    NothingReady,
    /// The journal is damaged.
    Corrupt,
    /// A newer taskstore wrote this store.
    UnsupportedVersion,
    /// The store cannot be written.
    ReadOnly,
    /// The store failed. [`Details::may_have_been_made`] says whether the change may still stand.
    Unavailable,
}

impl ErrorCode {
    /// Whether the store is at fault, not the request.
    pub fn is_store_fault(self) -> bool {
        matches!(self, Self::Corrupt | Self::UnsupportedVersion | Self::ReadOnly | Self::Unavailable)
    }
}

/// A refusal, after which nothing has changed, or a fault of the store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    /// What kind of error this is.
    pub code: ErrorCode,
    /// The cause, in words.
    pub message: String,
    /// The next step, in words.
    pub hint: String,
    /// The cause, as data.
    #[serde(flatten)]
    pub details: Box<Details>,
}

macro_rules! details {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {
        /// What a program needs to act on an [`Error`]. Each code fills in the fields that apply to it.
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase")]
        #[non_exhaustive]
        pub struct Details {
            $($(#[$doc])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }
    };
}

details! {
    /// The task that the error is about.
    id: TaskId,
    /// `invalid_argument`, `limit_exceeded`: the field at fault.
    field: String,
    /// `limit_exceeded`, `attempts_exhausted`: the limit.
    limit: u64,
    /// `wrong_status`: the task's status.
    status: Status,
    /// `version_conflict`: the task's version.
    version: u64,
    /// `cycle`: each task waits for the next, and the last is the first again. A plan's keys stand for their tasks.
    path: Vec<String>,
    /// `conflict` from an import: the tasks with versions that clash.
    clashes: Vec<String>,
    /// `blocked`: what the task waits for.
    waiting_on: Vec<TaskId>,
    /// Who has claimed the task.
    owner: String,
    /// When that claim's lease ends, or ended.
    lease_expires_at: Timestamp,
    /// When a scheduled task may start.
    not_before: Timestamp,
    /// From a claim: whether it is worth waiting for, because others' work or time can let it succeed.
    can_wait: bool,
    /// From a claim: milliseconds until a lease or a delay ends, when it may succeed although nothing was changed.
    retry_after_ms: u64,
    /// `nothing_ready`: the tasks in each state.
    counts: Counts,
    /// `nothing_ready` from resume: what this agent holds under other tokens.
    held_elsewhere: Vec<Lease>,
    /// `unavailable`: whether the change may have been committed all the same.
    may_have_been_made: bool,
}

impl Error {
    /// An error without details.
    pub fn new(code: ErrorCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: hint.into(), details: Box::default() }
    }

    /// Fills in details.
    #[must_use]
    pub fn with(mut self, fill: impl FnOnce(&mut Details)) -> Self {
        fill(&mut self.details);
        self
    }

    /// An `invalid_argument` about one field.
    pub fn invalid(field: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(ErrorCode::InvalidArgument, message, hint).with(|details| details.field = Some(field.into()))
    }

    /// A `limit_exceeded`: `field` has more than `limit` of `unit`.
    pub fn over_limit(field: &str, limit: usize, unit: &str, hint: &str) -> Self {
        Self::new(ErrorCode::LimitExceeded, format!("{field} is over the limit of {limit} {unit}."), hint).with(
            |details| {
                details.field = Some(field.into());
                details.limit = Some(limit as u64);
            },
        )
    }

    /// An `unavailable` that says whether the change may still have been made.
    pub fn unavailable(cause: impl fmt::Display, may_have_been_made: bool) -> Self {
        let (outcome, hint) = if may_have_been_made {
            ("The change may still have been made", "Remove the cause, then look at the task before you try again.")
        } else {
            ("Nothing was changed", "Remove the cause, then try again.")
        };
        Self::new(ErrorCode::Unavailable, format!("{cause}. {outcome}."), hint)
            .with(|details| details.may_have_been_made = Some(may_have_been_made))
    }

    /// An `unsupported_version`: `what` has version `found`, and this program reads up to `known`.
    pub fn too_new(what: &str, found: u64, known: u32) -> Self {
        Self::new(
            ErrorCode::UnsupportedVersion,
            format!("{what} is {found}, and this taskstore reads up to {known}."),
            "Upgrade taskstore. The store was left untouched.",
        )
    }

    /// A `not_found` for `id`.
    pub fn not_found(id: &TaskId) -> Self {
        Self::new(ErrorCode::NotFound, format!("There is no task {id}."), "Check the id against the list of tasks.")
            .about(id)
    }

    pub(crate) fn about(self, id: &TaskId) -> Self {
        self.with(|details| details.id = Some(id.clone()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
