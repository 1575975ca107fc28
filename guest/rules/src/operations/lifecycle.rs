//! The changes of status that need no claim: review, retry, pause, cancel and reopen.

use std::rc::Rc;

use super::Transaction;
use crate::permission::{UNFINISHED, attempts_exhausted, require_status};
use crate::reply::{Cancelled, Completed, Reopened, TaskReply};
use crate::request::{Approve, Cancel, Pause, Reject, Reopen, Retry, Unpause};
use crate::view::{Graph, Relation};
use crate::{Error, ErrorCode, Record, Result, Role, Status, StoredTask, text};

impl Transaction<'_> {
    pub(super) fn approve(&mut self, request: &Approve) -> Result<Completed> {
        let record = self.find_for_review(&request.id, request.if_version, request.force, "approve")?;
        self.require_not_waiting(&record.task)?;
        let reviewer = self.caller.agent.clone();
        let record = self.update(&record, |record| {
            // The holder may still repeat its complete.
            let settlement = record.custody.settlement;
            record.enter(Status::Completed);
            record.custody.settlement = settlement;
            record.task.verified_by = Some(reviewer);
        });
        Ok(Completed { task: self.shown(&record.task), unblocked: self.unblocked() })
    }

    pub(super) fn reject(&mut self, request: &Reject) -> Result<TaskReply> {
        let reason = text::required("reason", &request.reason)?;
        let record = self.find_for_review(&request.id, request.if_version, request.force, "reject")?;
        let record = self.update(&record, |record| {
            record.task.failures += 1;
            let is_final = record.task.is_exhausted();
            record.enter(if is_final { Status::Failed } else { Status::Pending });
            record.task.error = is_final.then(|| reason.clone());
            record.task.reason = Some(reason);
            record.task.completed_by = None;
        });
        Ok(self.reply(&record.task))
    }

    fn find_for_review(&self, id: &str, version: Option<u64>, force: bool, action: &str) -> Result<Rc<Record>> {
        self.require_role(Role::Reviewer, &format!("{action} a task"))?;
        self.check_force(force)?;
        let record = self.find_at(id, version)?;
        let task = &record.task;
        require_status(task, &[Status::InReview], action)?;
        if !force && task.completed_by.as_ref() == Some(&self.caller.agent) {
            let message = format!("You completed {}, so you may not {action} it.", task.id);
            let hint = "Leave it to another agent. An operator can use force.";
            return Err(Error::new(ErrorCode::Forbidden, message, hint).about(&task.id));
        }
        Ok(record)
    }

    pub(super) fn retry(&mut self, request: &Retry) -> Result<TaskReply> {
        self.check_force(request.force)?;
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, &[Status::Failed], "retry")?;
        if record.custody.holder.as_ref().is_none_or(|holder| holder.agent != self.caller.agent) {
            self.require_role(Role::Operator, "retry another agent's failure")?;
        }
        if record.task.is_exhausted() && !request.force {
            return Err(attempts_exhausted(&record.task, "retry"));
        }
        let not_before = request.delay.filter(|&seconds| seconds > 0).map(|seconds| self.now.plus_seconds(seconds));
        let record = self.update(&record, |record| {
            record.enter(Status::Pending);
            record.task.error = None;
            record.task.not_before = not_before;
        });
        Ok(self.reply(&record.task))
    }

    pub(super) fn pause(&mut self, request: &Pause) -> Result<TaskReply> {
        let reason = text::required("reason", &request.reason)?;
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, &[Status::Pending, Status::InProgress], "pause")?;
        if record.task.status == Status::Pending {
            self.require_author(&record, "pause")?;
        } else if !self.is_operator() {
            self.require_holder(&record, "pause")?;
        }
        let record = self.update(&record, |record| {
            record.enter(Status::Paused);
            (record.task.reason, record.task.answer) = (Some(reason), None);
        });
        Ok(self.reply(&record.task))
    }

    pub(super) fn unpause(&mut self, request: &Unpause) -> Result<TaskReply> {
        self.require_role(Role::Operator, "unpause a task")?;
        let answer = text::optional("answer", request.answer.as_deref())?;
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, &[Status::Paused], "unpause")?;
        let record = self.update(&record, |record| {
            record.enter(Status::Pending);
            // An answer means little without its question.
            record.task.reason.take_if(|_| answer.is_none());
            record.task.answer = answer;
        });
        Ok(self.reply(&record.task))
    }

    pub(super) fn cancel(&mut self, request: &Cancel) -> Result<Cancelled> {
        let reason = text::optional("reason", request.reason.as_deref())?;
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, UNFINISHED, "cancel")?;
        self.require_author(&record, "cancel")?;
        let record = self.update(&record, |record| {
            record.enter(Status::Cancelled);
            record.task.reason = reason;
        });
        let id = &record.task.id;
        let waiters = self.draft.related(Relation::Dependents, id).chain(self.draft.related(Relation::Children, id));
        let stranded = self.subtrees(waiters, |task| !task.status.is_finished());
        Ok(Cancelled { task: self.shown(&record.task), stranded, unblocked: self.unblocked() })
    }

    pub(super) fn reopen(&mut self, request: &Reopen) -> Result<Reopened> {
        self.require_role(Role::Operator, "reopen a task")?;
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, &[Status::Completed, Status::Cancelled], "reopen")?;
        let record = self.update(&record, |record| {
            record.enter(Status::Pending);
            let task = &mut record.task;
            task.failures = 0;
            (task.reason, task.error, task.completed_by, task.verified_by) = (None, None, None, None);
        });
        let has_started = |task: &StoredTask| {
            task.status != Status::Cancelled && (task.claim.is_some() || task.completed_by.is_some())
        };
        let task = &record.task;
        let mut started = self.subtrees(self.draft.related(Relation::Dependents, &task.id), has_started);
        let parent = task.parent.as_ref().and_then(|parent| self.draft.get(parent));
        started.extend(parent.filter(|it| has_started(&it.task)).map(|it| it.task.id.clone()));
        Ok(Reopened { task: self.shown(task), started })
    }
}
