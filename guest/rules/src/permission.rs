//! Who may act on a task, and the refusals that say why not.

use crate::operations::Transaction;
use crate::text::listed;
use crate::view::{Graph, Relation};
use crate::{Error, ErrorCode, Record, Result, Role, Status, StoredTask, readiness};

impl Transaction<'_> {
    pub(crate) fn is_operator(&self) -> bool {
        self.caller.role == Role::Operator
    }

    pub(crate) fn require_role(&self, role: Role, action: &str) -> Result<()> {
        if self.caller.role >= role {
            return Ok(());
        }
        let message = format!("A {} may not {action}.", self.caller.role);
        Err(Error::new(ErrorCode::Forbidden, message, format!("Leave it to someone with the {role} role.")))
    }

    pub(crate) fn check_force(&self, force: bool) -> Result<()> {
        if force { self.require_role(Role::Operator, "use force") } else { Ok(()) }
    }

    /// A worker's say over a task that it created lasts until others rely on that task.
    pub(crate) fn require_author(&self, record: &Record, action: &str) -> Result<()> {
        let task = &record.task;
        let is_anothers = |subtask: &StoredTask| {
            let agents = subtask.owner.iter().chain([&subtask.created_by]);
            !subtask.status.is_finished() && { agents }.any(|agent| *agent != self.caller.agent)
        };
        let cause = if self.is_operator() {
            return Ok(());
        } else if task.created_by != self.caller.agent {
            "another agent created it"
        } else if record.custody.sealed {
            "it has been claimed, or changed by another agent"
        } else if !self.subtrees(self.draft.related(Relation::Children, &task.id), is_anothers).is_empty() {
            "another agent has created or claimed one of its subtasks"
        } else {
            return Ok(());
        };
        let message = format!("A {} may not {action} {}: {cause}.", self.caller.role, task.id);
        Err(Error::new(ErrorCode::Forbidden, message, "Leave it to an operator.").about(&task.id))
    }

    /// Whether the task's latest claim was made with the caller's agent and token, live or not.
    pub(crate) fn claimed_last(&self, record: &Record) -> bool {
        let holder = record.custody.holder.as_ref();
        holder.is_some_and(|holder| holder.agent == self.caller.agent && Some(holder.token_hash) == self.token_hash)
    }

    pub(crate) fn holds(&self, record: &Record) -> bool {
        record.task.is_held(self.now) && self.claimed_last(record)
    }

    pub(crate) fn require_holder(&self, record: &Record, action: &str) -> Result<()> {
        let task = &record.task;
        require_status(task, &[Status::InProgress], action)?;
        let id = &task.id;
        let error = if !self.claimed_last(record) {
            let (how, hint) = match (task.owner.as_ref() == Some(&self.caller.agent), &self.caller.token) {
                (true, None) => (", and this call has no token", "Pass the token that came with the claim."),
                (true, Some(_)) => {
                    (" under another token", "You do not hold it. Use that token, or take another task.")
                }
                (false, _) => ("", "You do not hold it. Stop working on it, and take another task."),
            };
            Error::new(ErrorCode::NotOwner, format!("{id} is claimed by {}{how}.", owner_name(task)), hint)
        } else if !task.is_held(self.now) {
            let hint = "You no longer hold it, but nobody has taken it: claim it again to go on.";
            Error::new(ErrorCode::LeaseExpired, format!("Your lease on {id} has ended."), hint)
        } else {
            return Ok(());
        };
        Err(with_lease(error, task))
    }

    pub(crate) fn require_unheld(&self, task: &StoredTask, action: &str) -> Result<()> {
        if !task.is_held(self.now) {
            return Ok(());
        }
        let message = format!("Cannot {action} {}: {} holds it.", task.id, owner_name(task));
        let error =
            Error::new(ErrorCode::WrongStatus, message, "It must be released first; a release can add blockers.");
        Err(with_lease(error, task).with(|details| details.status = Some(task.status)))
    }

    pub(crate) fn require_not_waiting(&self, task: &StoredTask) -> Result<()> {
        let waiting_on = readiness::waiting_on(&self.draft, task);
        if waiting_on.is_empty() {
            return Ok(());
        }
        let message = format!("{} waits for {}.", task.id, listed(&waiting_on));
        Err(Error::new(ErrorCode::Blocked, message, "Finish what it waits for first, or take a task that is ready.")
            .about(&task.id)
            .with(|details| details.waiting_on = Some(waiting_on)))
    }
}

pub const UNFINISHED: &[Status] =
    &[Status::Pending, Status::InProgress, Status::InReview, Status::Paused, Status::Failed];

pub fn require_status(task: &StoredTask, allowed: &[Status], action: &str) -> Result<()> {
    if allowed.contains(&task.status) { Ok(()) } else { Err(wrong_status(task, action)) }
}

pub fn wrong_status(task: &StoredTask, action: &str) -> Error {
    let hint = match task.status {
        Status::Pending => "Nobody holds it. To work on it, claim it first.",
        Status::InProgress => "Its holder must release, complete or fail it first.",
        Status::InReview => "A reviewer must approve or reject it first.",
        Status::Paused => "An operator must unpause it first.",
        Status::Failed => "It must be retried first.",
        Status::Completed | Status::Cancelled => "It is finished. An operator can reopen it.",
    };
    Error::new(ErrorCode::WrongStatus, format!("Cannot {action} {}: it is {}.", task.id, task.status), hint)
        .about(&task.id)
        .with(|details| details.status = Some(task.status))
}

pub fn require_version(task: &StoredTask, expected: Option<u64>) -> Result<()> {
    let Some(expected) = expected.filter(|&expected| expected != task.version) else { return Ok(()) };
    let message = format!("{} is at version {}, not {expected}.", task.id, task.version);
    Err(Error::new(ErrorCode::VersionConflict, message, "Read the task again, and decide afresh.")
        .about(&task.id)
        .with(|details| details.version = Some(task.version)))
}

pub fn attempts_exhausted(task: &StoredTask, forced_operation: &str) -> Error {
    let message = format!("{} is out of attempts: {} of {} failed.", task.id, task.failures, task.max_attempts);
    let hint = format!("An operator can raise maxAttempts, or {forced_operation} it with force.");
    Error::new(ErrorCode::AttemptsExhausted, message, hint)
        .about(&task.id)
        .with(|details| details.limit = Some(task.max_attempts.into()))
}

pub fn owner_name(task: &StoredTask) -> &str {
    task.owner.as_deref().unwrap_or("an unknown agent")
}

pub fn with_lease(error: Error, task: &StoredTask) -> Error {
    error.about(&task.id).with(|details| {
        details.owner.clone_from(&task.owner);
        details.lease_expires_at = task.lease_expires_at;
    })
}
