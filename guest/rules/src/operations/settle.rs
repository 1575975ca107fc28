//! The three ways in which a holder lets go: release, complete and fail. Each is safe to repeat.

use std::rc::Rc;

use serde::Serialize;

use super::Transaction;
use crate::permission::{UNFINISHED, require_status, require_version};
use crate::reply::{Completed, TaskReply};
use crate::request::{Complete, Fail, Release};
use crate::work::with_blockers;
use crate::{Digest, Error, ErrorCode, Record, Result, Status, text};

/// One of the three requests, as far as they are alike.
struct Settlement {
    action: &'static str,
    /// The statuses that the action leaves a task in.
    outcomes: &'static [Status],
    content: Digest,
    /// With force: the statuses that it starts from.
    forced_from: Option<&'static [Status]>,
    if_version: Option<u64>,
}

impl Settlement {
    fn new(action: &'static str, outcomes: &'static [Status], content: impl Serialize, version: Option<u64>) -> Self {
        Self { action, outcomes, content: Digest::of(&(action, content)), forced_from: None, if_version: version }
    }

    fn forced(self, force: bool, from: &'static [Status]) -> Self {
        Self { forced_from: force.then_some(from), ..self }
    }
}

impl Transaction<'_> {
    pub(super) fn release(&mut self, request: &Release) -> Result<TaskReply> {
        let mut record = self.find(&request.id)?;
        let blocked_by = with_blockers(&record.task, &request.blocked_by)?;
        let mut added: Vec<_> = request.blocked_by.iter().map(|id| id.trim().to_ascii_lowercase()).collect();
        added.sort_unstable();
        added.dedup();
        let settlement = Settlement::new("release", &[Status::Pending], added, request.if_version)
            .forced(request.force, &[Status::InProgress]);
        if !self.admit(&record, &settlement)? {
            record = self.settle(&record, &settlement, Status::Pending, |task| task.blocked_by = blocked_by);
            self.check_graph()?;
        }
        Ok(self.reply(&record.task))
    }

    pub(super) fn complete(&mut self, request: &Complete) -> Result<Completed> {
        let result = text::optional("result", request.result.as_deref())?;
        text::check_bytes("evidence", request.evidence.iter().map(String::len).sum())?;
        let evidence: Vec<_> = request.evidence.iter().filter(|item| !item.trim().is_empty()).cloned().collect();
        let mut record = self.find(&request.id)?;
        let outcomes = &[Status::Completed, Status::InReview];
        let settlement = Settlement::new("complete", outcomes, (&result, &evidence), request.if_version)
            .forced(request.force, UNFINISHED);
        if !self.admit(&record, &settlement)? {
            self.require_not_waiting(&record.task)?;
            let status = if record.task.review { Status::InReview } else { Status::Completed };
            let agent = self.caller.agent.clone();
            record = self.settle(&record, &settlement, status, |task| {
                // Forcing a task along must not wipe out what its holder handed in.
                if result.is_some() || !evidence.is_empty() || !request.force {
                    (task.result, task.evidence) = (result, evidence);
                }
                // In review it stays who did the work, or that agent could approve it.
                task.completed_by.get_or_insert(agent);
                (task.error, task.reason) = (None, None);
            });
        }
        Ok(Completed { task: self.shown(&record.task), unblocked: self.unblocked() })
    }

    pub(super) fn fail(&mut self, request: &Fail) -> Result<TaskReply> {
        let error = text::required("error", &request.error)?;
        let mut record = self.find(&request.id)?;
        let settlement = Settlement::new("fail", &[Status::Failed], &error, request.if_version);
        if !self.admit(&record, &settlement)? {
            record = self.settle(&record, &settlement, Status::Failed, |task| {
                task.error = Some(error);
                task.failures += 1;
            });
        }
        Ok(self.reply(&record.task))
    }

    /// Checks that the caller may settle the task, and returns whether it has done just that already.
    fn admit(&self, record: &Record, settlement: &Settlement) -> Result<bool> {
        let Settlement { action, .. } = settlement;
        let task = &record.task;
        self.check_force(settlement.forced_from.is_some())?;
        // Before the version, which the first try has moved on.
        if let Some(earlier) = record.custody.settlement
            && self.claimed_last(record)
            && settlement.outcomes.contains(&task.status)
        {
            if earlier == settlement.content {
                return Ok(true);
            }
            let message = format!("You already sent {action} for {}, with other content.", task.id);
            let hint = "The first one stands, and you no longer hold the task.";
            return Err(Error::new(ErrorCode::Conflict, message, hint).about(&task.id));
        }
        require_version(task, settlement.if_version)?;
        match settlement.forced_from {
            Some(statuses) => require_status(task, statuses, action)?,
            None => self.require_holder(record, action)?,
        }
        Ok(false)
    }

    fn settle(
        &mut self,
        record: &Rc<Record>,
        settlement: &Settlement,
        status: Status,
        change: impl FnOnce(&mut crate::StoredTask),
    ) -> Rc<Record> {
        let (content, origin) = (self.claimed_last(record).then_some(settlement.content), self.origin_for(record));
        self.update(record, |record| {
            record.enter(status);
            record.custody.settlement = content;
            record.task.origin = origin;
            change(&mut record.task);
        })
    }
}
