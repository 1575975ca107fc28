//! Taking a task, and keeping it.

use std::rc::Rc;

use itertools::Itertools;

use super::Transaction;
use crate::permission::{attempts_exhausted, owner_name, require_version, with_lease, wrong_status};
use crate::reply::{Claimed, Handover, Lease, Leases, Outcome, Resumed, TaskReply};
use crate::request::{Checkpoint, Claim, Renew, Resume};
use crate::text::{self, quoted};
use crate::view::{Graph, Relation, Shelf};
use crate::{Digest, Error, ErrorCode, Holder, Record, Result, State, Status, StoredTask, TaskId, limits, readiness};

impl Transaction<'_> {
    pub(super) fn claim(&mut self, request: &Claim) -> Result<Claimed> {
        let record = match (&request.id, &request.label, request.if_version) {
            (Some(_), Some(_), _) => {
                return Err(Error::invalid("label", "A claim takes an id or a label, not both.", "Drop one of them."));
            }
            (None, _, Some(_)) => {
                return Err(Error::invalid("ifVersion", "An expected version needs an id.", "Name the task."));
            }
            (None, label, None) => self.next_claimable(label.as_deref())?,
            (Some(id), None, version) => {
                let record = self.find(id)?;
                if self.holds(&record) && !self.caller.shared {
                    return Ok(Claimed { task: self.shown(&record.task), handover: self.handover(&record.task) });
                }
                require_version(&record.task, version)?;
                self.require_claimable(&record)?;
                record
            }
        };
        Ok(self.take(&record, request.lease))
    }

    pub(super) fn resume(&mut self, request: &Resume) -> Result<Resumed> {
        let in_progress = self.draft.committed.shelf(Shelf::InProgress, None);
        let own = in_progress.filter(|record| record.task.owner.as_ref() == Some(&self.caller.agent)).collect_vec();
        let (held, others): (Vec<_>, Vec<_>) = own.iter().partition(|record| self.holds(record));
        let mut resumed = Resumed {
            task: None,
            handover: Handover::default(),
            held: held.iter().map(|record| self.shown(&record.task)).collect(),
            held_elsewhere: others.iter().filter_map(|record| self.live_lease(&record.task)).collect(),
            message: None,
        };
        if self.caller.shared {
            let message = if held.is_empty() {
                "This identity holds no task. Claim one to start."
            } else {
                "This identity is shared, so another conversation may be working on these tasks. \
                 Go on with one only if you claimed it; otherwise claim another."
            };
            resumed.message = Some(message.to_owned());
        } else if let Some(first) = held.first() {
            resumed.task = resumed.held.first().cloned();
            resumed.handover = self.handover(&first.task);
        } else {
            let lapsed = others.into_iter().find(|record| self.require_claimable(record).is_ok()).cloned();
            let record = lapsed.map_or_else(|| self.next_claimable(None), Ok);
            let record = record.map_err(|error| naming_leases(error, &resumed.held_elsewhere))?;
            let Claimed { task, handover } = self.take(&record, request.lease);
            resumed = Resumed { held: vec![task.clone()], task: Some(task), handover, ..resumed };
        }
        Ok(resumed)
    }

    pub(super) fn checkpoint(&mut self, request: &Checkpoint) -> Result<TaskReply> {
        text::check_present("summary", &request.summary)?;
        text::check_chars("summary", &request.summary, limits::CHECKPOINT_CHARS)?;
        let record = self.find_at(&request.id, request.if_version)?;
        self.require_holder(&record, "checkpoint")?;
        let artifacts = record.task.artifacts.iter().chain(&request.artifacts);
        let artifacts = text::names("artifacts", artifacts, limits::ARTIFACTS, limits::PATH_CHARS)?;
        let (lease_end, origin) = (self.now.plus_seconds(claimed_seconds(&record)), self.origin_for(&record));
        let record = self.update(&record, |Record { task, custody, .. }| {
            task.checkpoint = Some(request.summary.clone());
            task.artifacts = artifacts;
            task.lease_expires_at = Some(lease_end);
            task.origin = origin;
            custody.holder.iter_mut().for_each(|holder| holder.checkpointed = true);
        });
        Ok(self.reply(&record.task))
    }

    pub(super) fn renew(&mut self, request: &Renew) -> Result<TaskReply> {
        let record = self.find_at(&request.id, request.if_version)?;
        self.require_holder(&record, "renew")?;
        let record = self.extend(&record, request.lease.map_or(claimed_seconds(&record), clamp_lease));
        Ok(self.reply(&record.task))
    }

    pub(super) fn keep_alive(&mut self) -> Leases {
        let held = self.draft.committed.shelf(Shelf::InProgress, None).filter(|it| self.holds(it)).collect_vec();
        let mut leases = Vec::new();
        for mut record in held {
            let seconds = claimed_seconds(&record);
            if !record.task.is_held(self.now.plus_seconds(seconds * 2 / 3)) {
                record = self.extend(&record, seconds);
            }
            leases.extend(self.live_lease(&record.task));
        }
        Leases { leases }
    }

    fn extend(&mut self, record: &Rc<Record>, seconds: u32) -> Rc<Record> {
        let end = self.now.plus_seconds(seconds);
        self.update(record, |record| record.task.lease_expires_at = Some(end))
    }

    fn live_lease(&self, task: &StoredTask) -> Option<Lease> {
        let lease_expires_at = task.lease_expires_at.filter(|_| task.is_held(self.now))?;
        Some(Lease { id: task.id.clone(), lease_expires_at })
    }

    /// A holder may have moved since it claimed, for example into a worktree of its own.
    pub(super) fn origin_for(&self, record: &Record) -> Option<crate::Origin> {
        self.caller.origin.as_ref().filter(|_| self.claimed_last(record)).or(record.task.origin.as_ref()).cloned()
    }

    fn is_claimable(&self, task: &StoredTask) -> bool {
        readiness::is_claimable(&self.draft, task, readiness::state(&self.draft, task, self.now))
    }

    fn next_claimable(&self, label: Option<&str>) -> Result<Rc<Record>> {
        self.select(&self.claimable(label), None).next().ok_or_else(|| {
            let counts = self.counts();
            let tally = Some(text::tally(&counts)).filter(|tally| !tally.is_empty());
            let labelled = label.map(|label| format!(" labelled {}", quoted(label))).unwrap_or_default();
            let message = format!("No task{labelled} is ready. The store has {}.", tally.as_deref().unwrap_or("none"));
            let hint = if counts[&State::Running] + counts[&State::Scheduled] > 0 {
                "Some work is running or scheduled, so try again later."
            } else if counts.iter().any(|(state, count)| *count > 0 && !state.status().is_finished()) {
                "Nothing is running. List the unfinished tasks to see what they need."
            } else {
                "No work is left. Stop, or create more."
            };
            let timed = [Shelf::InProgress, Shelf::Delayed].map(|shelf| self.draft.committed.shelf(shelf, None));
            let retry_after_ms = timed.into_iter().flatten().filter_map(|record| self.millis_left(&record.task)).min();
            Error::new(ErrorCode::NothingReady, message, hint)
                .with(|details| (details.counts, details.retry_after_ms) = (Some(counts), retry_after_ms))
        })
    }

    fn require_claimable(&self, record: &Record) -> Result<()> {
        let task = &record.task;
        if self.is_claimable(task) {
            return Ok(());
        }
        let state = readiness::state(&self.draft, task, self.now);
        if matches!(state, State::Blocked | State::Reclaimable) {
            self.require_not_waiting(task)?;
        }
        // Going on after a lapse is no new attempt.
        if state == State::Reclaimable && self.claimed_last(record) {
            return Ok(());
        }
        let error = match (state, task.not_before) {
            (State::Running, _) => self.already_claimed(record),
            (State::Reclaimable, _) => attempts_exhausted(task, "release"),
            (State::Scheduled, Some(start)) => Error {
                message: format!("Cannot claim {}: it is scheduled for {start}.", task.id),
                hint: "Wait until then, or take a task that is ready.".to_owned(),
                ..wrong_status(task, "claim").with(|details| details.not_before = Some(start))
            },
            _ => wrong_status(task, "claim"),
        };
        Err(error.with(|details| details.retry_after_ms = self.millis_left(task)))
    }

    /// Until the task's lease or delay ends, if that is still to come.
    fn millis_left(&self, task: &StoredTask) -> Option<u64> {
        let end = task.lease_expires_at.or(task.not_before)?;
        u64::try_from(end.millis_since(self.now)).ok().filter(|millis| *millis > 0)
    }

    fn already_claimed(&self, record: &Record) -> Error {
        let task = &record.task;
        let hint = if self.holds(record) {
            "Conversations share this identity. If you claimed this task yourself, carry on with it; \
             otherwise take another."
        } else {
            "You do not hold it. Take another task; this one comes back if its lease ends."
        };
        let until = task.lease_expires_at.unwrap_or_default();
        let message = format!("{} is held by {} until {until}.", task.id, owner_name(task));
        with_lease(Error::new(ErrorCode::AlreadyClaimed, message, hint), task)
    }

    fn take(&mut self, record: &Rc<Record>, lease: Option<u32>) -> Claimed {
        let token = self.caller.token.is_none().then(|| format!("{:016x}{:016x}", (self.random)(), (self.random)()));
        let token_hash = token.as_deref().map(Digest::of_token).or(self.token_hash).expect("one was given or made");
        let previous = record.custody.holder.as_ref();
        let lapsed = previous.filter(|_| record.task.status == Status::InProgress);
        let died_silently = lapsed.is_some_and(|holder| holder.token_hash != token_hash && !holder.checkpointed);
        let holder = Holder {
            agent: self.caller.agent.clone(),
            token_hash,
            lease_seconds: clamp_lease(lease.unwrap_or(limits::DEFAULT_LEASE_SECONDS)),
            checkpointed: lapsed.is_some_and(|holder| holder.token_hash == token_hash && holder.checkpointed),
            since: Some(self.now),
        };
        let handover = Handover {
            token,
            previous_owner: previous.map(|holder| &holder.agent).or(record.task.owner.as_ref()).cloned(),
            previous_origin: record.task.origin.clone(),
            ..self.handover(&record.task)
        };
        let (now, caller, claim) = (self.now, self.caller, self.draft.committed.last_claim() + 1);
        let record = self.update(record, |record| {
            record.enter(Status::InProgress);
            record.task.owner = Some(holder.agent.clone());
            record.task.lease_expires_at = Some(now.plus_seconds(holder.lease_seconds));
            record.task.claim = Some(claim);
            record.task.failures += u32::from(died_silently);
            record.task.origin.clone_from(&caller.origin);
            record.custody.holder = Some(holder);
            record.custody.sealed = true;
        });
        Claimed { task: self.shown(&record.task), handover }
    }

    fn handover(&self, task: &StoredTask) -> Handover {
        let ancestors = readiness::lineage(&self.draft, task).filter_map(|id| self.draft.get(&id));
        let inherited = ancestors.flat_map(|ancestor| ancestor.task.blocked_by.clone());
        Handover {
            blockers: self.outcomes(task.blocked_by.iter().cloned().chain(inherited).unique()),
            children: self.outcomes(self.draft.related(Relation::Children, &task.id)),
            ..Handover::default()
        }
    }

    fn outcomes(&self, ids: impl Iterator<Item = TaskId>) -> Vec<Outcome> {
        let completed = ids.filter_map(|id| self.draft.get(&id)).filter(|it| it.task.status == Status::Completed);
        let outcome = |task: &StoredTask| Outcome {
            id: task.id.clone(),
            subject: task.subject.clone(),
            result: task.result.clone(),
            artifacts: task.artifacts.clone(),
            origin: task.origin.clone(),
        };
        completed.map(|record| outcome(&record.task)).collect()
    }
}

/// Tells hosts which refusals to wait out, so that none needs its own list.
pub(super) fn marking_waits(error: Error) -> Error {
    let may_pass = matches!(error.code, ErrorCode::NothingReady | ErrorCode::Blocked | ErrorCode::AlreadyClaimed)
        || error.details.not_before.is_some();
    error.with(|details| details.can_wait = may_pass.then_some(true))
}

fn clamp_lease(seconds: u32) -> u32 {
    seconds.clamp(*limits::LEASE_SECONDS.start(), *limits::LEASE_SECONDS.end())
}

fn claimed_seconds(record: &Record) -> u32 {
    record.custody.holder.as_ref().map_or(limits::DEFAULT_LEASE_SECONDS, |holder| holder.lease_seconds)
}

fn naming_leases(mut error: Error, leases: &[Lease]) -> Error {
    if !leases.is_empty() {
        let named = leases.iter().take(10).map(|lease| format!("{} (until {})", lease.id, lease.lease_expires_at));
        error.message += &format!(" Under another token, this agent holds {}.", named.format(", "));
    }
    error.with(|details| details.held_elsewhere = Some(leases.to_vec()))
}
