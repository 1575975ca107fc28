//! The operations, grouped by subject, and the transaction that they share.

mod claim;
mod define;
mod drawing;
mod import;
mod lifecycle;
mod list;
mod plan;
mod report;
mod settle;
mod upkeep;
mod why;

use std::rc::Rc;

use itertools::Itertools;
use strum::VariantArray;

use crate::draft::Draft;
use crate::permission::require_version;
use crate::readiness::{self, Neighbourhood, Shelver};
use crate::reply::TaskReply;
use crate::view::{Graph, Rank, Relation, Shelf};
use crate::{
    Caller, Change, Digest, Error, Record, Reply, Request, Result, State, StoredTask, Task, TaskId, Timestamp, View,
};

/// All that a decision needs besides the request and the tasks.
pub struct Context<'a> {
    /// Who asks.
    pub caller: &'a Caller,
    /// The time.
    pub now: Timestamp,
    /// Unpredictable numbers, for ids and tokens.
    pub random: &'a dyn Fn() -> u64,
    /// Reads the files of an import. The rules know no format.
    pub batch: &'a dyn Fn(&crate::request::Import) -> Result<crate::batch::Batch>,
    /// Reads the log, which only the store has.
    pub history: &'a dyn Fn(&crate::request::Log) -> Result<crate::reply::History>,
}

/// The answer to a request, which holds once its changes are committed.
pub struct Decision {
    /// What to tell the caller.
    pub reply: Reply,
    /// What to commit, all or nothing. Empty for a read or a repeat.
    pub changes: Vec<Change>,
}

/// Applies the rules to one request.
pub fn decide(request: &Request, view: &dyn View, context: &Context<'_>) -> Result<Decision> {
    context.caller.check()?;
    let mut tx = Transaction {
        caller: context.caller,
        token_hash: context.caller.token.as_deref().map(Digest::of_token),
        now: context.now,
        random: context.random,
        draft: Draft::new(view),
    };
    let reply = match request {
        Request::Create(request) => Reply::Create(tx.create(request)?),
        Request::Plan(request) => Reply::Plan(tx.plan(request)?),
        Request::Edit(request) => Reply::Edit(tx.edit(request)?),
        Request::Delete(request) => Reply::Delete(tx.delete(request)?),
        Request::Claim(request) => Reply::Claim(tx.claim(request).map_err(claim::marking_waits)?),
        Request::Resume(request) => Reply::Resume(tx.resume(request)?),
        Request::Checkpoint(request) => Reply::Checkpoint(tx.checkpoint(request)?),
        Request::Renew(request) => Reply::Renew(tx.renew(request)?),
        Request::KeepAlive(_) => Reply::KeepAlive(tx.keep_alive()),
        Request::Release(request) => Reply::Release(tx.release(request)?),
        Request::Complete(request) => Reply::Complete(tx.complete(request)?),
        Request::Fail(request) => Reply::Fail(tx.fail(request)?),
        Request::Approve(request) => Reply::Approve(tx.approve(request)?),
        Request::Reject(request) => Reply::Reject(tx.reject(request)?),
        Request::Retry(request) => Reply::Retry(tx.retry(request)?),
        Request::Pause(request) => Reply::Pause(tx.pause(request)?),
        Request::Unpause(request) => Reply::Unpause(tx.unpause(request)?),
        Request::Cancel(request) => Reply::Cancel(tx.cancel(request)?),
        Request::Reopen(request) => Reply::Reopen(tx.reopen(request)?),
        Request::Import(request) => Reply::Import(tx.import(request, context.batch)?),
        Request::Export(_) => Reply::Export(tx.export()),
        Request::Doctor(request) => Reply::Doctor(tx.doctor(request)?),
        Request::Prune(request) => Reply::Prune(tx.prune(request)?),
        Request::Show(request) => Reply::Show(tx.reply(&tx.find(&request.id)?.task)),
        Request::List(request) => Reply::List(tx.list(request)?),
        Request::Ready(request) => Reply::Ready(tx.ready(request)?),
        Request::Why(request) => Reply::Why(tx.why(request)?),
        Request::Status(_) => Reply::Status(tx.status()),
        Request::Forecast(_) => Reply::Forecast(tx.forecast()),
        Request::Graph(request) => Reply::Graph(tx.drawing(request)?),
        Request::Log(request) => Reply::Log((context.history)(request)?),
    };
    Ok(Decision { reply, changes: if request.writes() { tx.draft.changes } else { Vec::new() } })
}

pub(crate) struct Transaction<'a> {
    pub caller: &'a Caller,
    pub token_hash: Option<Digest>,
    pub now: Timestamp,
    random: &'a dyn Fn() -> u64,
    pub draft: Draft<'a>,
}

impl Transaction<'_> {
    fn find(&self, id: &str) -> Result<Rc<Record>> {
        let id = TaskId::lookup(id)?;
        self.draft.get(&id).ok_or_else(|| self.not_found(&id))
    }

    /// Suggests the ids that are most like `id`, among those that come first in each state.
    fn not_found(&self, id: &TaskId) -> Error {
        const CANDIDATES_IN_EACH_STATE: usize = 500;
        let view = self.draft.committed.unwatched();
        let candidates =
            Shelf::VARIANTS.iter().flat_map(|&shelf| view.shelf(shelf, None).take(CANDIDATES_IN_EACH_STATE));
        let distance = |other: &TaskId| match id.len() >= 3 && other.contains(id.as_str()) {
            true => 1,
            false => strsim::osa_distance(id, other),
        };
        let alike = candidates.map(|it| it.task.id.clone()).filter(|other| distance(other) <= (id.len() / 3).min(2));
        let alike = alike.min_set_by_key(distance).into_iter().take(3).join(" or ");
        let error = Error::not_found(id);
        if alike.is_empty() { error } else { Error { hint: format!("Did you mean {alike}?"), ..error } }
    }

    /// Every unfinished task.
    fn unfinished(&self) -> Vec<Rc<Record>> {
        let shelves = Shelf::VARIANTS.iter().filter(|shelf| !Shelf::FINISHED.contains(shelf));
        shelves.flat_map(|&shelf| self.draft.committed.shelf(shelf, None)).collect()
    }

    fn find_at(&self, id: &str, version: Option<u64>) -> Result<Rc<Record>> {
        let record = self.find(id)?;
        require_version(&record.task, version)?;
        Ok(record)
    }

    /// Changes a task and stamps it. If `change` leaves it as it was, there is nothing to commit.
    fn update(&mut self, before: &Rc<Record>, change: impl FnOnce(&mut Record)) -> Rc<Record> {
        let mut after = Record::clone(before);
        change(&mut after);
        if after == **before {
            return before.clone();
        }
        after.task.version += 1;
        after.task.updated_at = self.now;
        after.custody.sealed |= after.task.created_by != self.caller.agent;
        let after = Rc::new(after);
        self.draft.push(Change { id: after.task.id.clone(), before: Some(before.clone()), after: Some(after.clone()) });
        after
    }

    fn shown(&self, task: &StoredTask) -> Task {
        let blocks = self.draft.related(Relation::Dependents, &task.id).collect();
        Task { blocks: Some(blocks), ..readiness::derive(&self.draft, task, self.now) }
    }

    fn reply(&self, task: &StoredTask) -> TaskReply {
        TaskReply { task: self.shown(task), message: self.edges_in_words() }
    }

    /// Those of `ids` that pass `keep`, by rank.
    fn ranked(&self, ids: Vec<TaskId>, mut keep: impl FnMut(&StoredTask) -> bool) -> Vec<TaskId> {
        let mut kept: Vec<_> = ids.iter().filter_map(|id| self.draft.get(id)).filter(|it| keep(&it.task)).collect();
        kept.sort_unstable_by_key(|record| Rank::of(record));
        kept.iter().map(|record| record.task.id.clone()).collect()
    }

    /// The tasks that this transaction makes ready by finishing another.
    fn unblocked(&self) -> Vec<TaskId> {
        let mut neighbourhood = Neighbourhood::new(&self.draft);
        for Change { id, before, after } in &self.draft.changes {
            neighbourhood.add(id, before.as_ref().map(|it| &it.task), after.as_ref().map(|it| &it.task));
        }
        let (mut before, mut after) = (Shelver::new(self.draft.committed), Shelver::new(&self.draft));
        self.ranked(neighbourhood.into_ids(), |task| {
            after.state(task, self.now) == State::Ready && before.state(task, self.now) != State::Ready
        })
    }

    /// Those of `roots` and their descendants that pass `keep`, by rank.
    pub(crate) fn subtrees(
        &self,
        roots: impl Iterator<Item = TaskId>,
        keep: impl FnMut(&StoredTask) -> bool,
    ) -> Vec<TaskId> {
        let mut neighbourhood = Neighbourhood::new(&self.draft);
        roots.for_each(|root| neighbourhood.add_subtree(root));
        self.ranked(neighbourhood.into_ids(), keep)
    }
}
