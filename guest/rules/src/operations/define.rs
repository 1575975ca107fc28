//! Create, edit and delete: what the work is, and its place in the graph.

use std::iter;
use std::rc::Rc;

use foldhash::HashSet;
use itertools::Itertools;

use super::Transaction;
use crate::permission::{UNFINISHED, require_status, wrong_status};
use crate::reply::TaskReply;
use crate::request::{Delete, Edit, NewTask};
use crate::text::listed;
use crate::view::{Graph, Relation};
use crate::work::{differing_work, edited, work};
use crate::{Change, Digest, Error, ErrorCode, Record, Result, Role, Status, StoredTask, TaskId, limits, wait_graph};

impl Transaction<'_> {
    pub(super) fn create(&mut self, request: &NewTask) -> Result<TaskReply> {
        if request.key.is_some() {
            return Err(Error::invalid("key", "A key has a meaning only in a plan.", "Give an id instead."));
        }
        let id = match &request.id {
            Some(id) => TaskId::new(id)?,
            None => self.draw_id(|_| false),
        };
        let work = work(id.clone(), request, TaskId::lookup)?;
        match self.draft.outline(&id) {
            None => self.insert(work),
            Some(existing) if existing.definition() == Digest::of_work(&work) => {}
            Some(_) => return Err(id_taken(&id, "Choose another id, or edit that task.")),
        }
        self.check_graph()?;
        Ok(self.reply(&self.find(&id)?.task))
    }

    pub(super) fn edit(&mut self, request: &Edit) -> Result<TaskReply> {
        let record = self.find_at(&request.id, request.if_version)?;
        require_status(&record.task, UNFINISHED, "edit")?;
        // A mistyped id must not pass for a blocker that is gone already.
        for id in &request.remove_blockers {
            if !record.task.blocked_by.contains(&TaskId::lookup(id)?) {
                self.find(id)?;
            }
        }
        let edited = self.rework(&record, edited(record.task.clone(), request)?)?;
        self.check_graph()?;
        Ok(self.reply(&edited.task))
    }

    pub(super) fn delete(&mut self, request: &Delete) -> Result<TaskReply> {
        self.require_role(Role::Operator, "delete a task")?;
        let record = self.find_at(&request.id, request.if_version)?;
        let id = &record.task.id;
        self.require_unheld(&record.task, "delete")?;
        for (relation, what) in [(Relation::Dependents, "a blocker"), (Relation::Children, "the parent")] {
            let others = self.draft.related(relation, id).filter(|other| other != id).collect_vec();
            if !others.is_empty() {
                let message = format!("Cannot delete {id}: it is {what} of {}.", listed(&others));
                let hint = "Unlink or delete those tasks first, or cancel this one instead.";
                return Err(Error::new(ErrorCode::Conflict, message, hint).about(id));
            }
        }
        let reply = self.reply(&record.task);
        self.draft.push(Change { id: id.clone(), before: Some(record.clone()), after: None });
        Ok(reply)
    }

    pub(super) fn draw_id(&self, is_reserved: impl Fn(&TaskId) -> bool) -> TaskId {
        loop {
            let id = TaskId::generated((self.random)() as u32);
            if !is_reserved(&id) && self.draft.outline(&id).is_none() {
                return id;
            }
        }
    }

    pub(super) fn insert(&mut self, work: StoredTask) {
        let custody = crate::Custody { definition: Digest::of_work(&work), ..Default::default() };
        let created_by = self.caller.agent.clone();
        let task = StoredTask { created_by, created_at: self.now, updated_at: self.now, version: 1, ..work };
        let record = Record { task, custody, order: self.draft.next_order() };
        self.draft.push(Change { id: record.task.id.clone(), before: None, after: Some(Rc::new(record)) });
    }

    /// Replaces a task with `edited`, which differs in work fields only, if the caller may make each difference.
    pub(super) fn rework(&mut self, record: &Rc<Record>, edited: StoredTask) -> Result<Rc<Record>> {
        let task = &record.task;
        let fields = differing_work(task, &edited);
        if fields.is_empty() {
            return Ok(record.clone());
        }
        let kept: HashSet<&TaskId> = edited.blocked_by.iter().collect();
        let only_adds_blockers =
            fields.iter().all(|&field| field == "blockedBy") && task.blocked_by.iter().all(|id| kept.contains(id));
        if !only_adds_blockers {
            self.require_author(record, "edit")?;
        }
        if task.review && !edited.review {
            self.require_role(Role::Operator, "switch review off")?;
        }
        if edited.max_attempts > task.max_attempts {
            self.require_role(Role::Operator, "raise maxAttempts")?;
        }
        if fields.contains(&"blockedBy") || fields.contains(&"parent") {
            let action = "change the blockers or parent of";
            self.require_unheld(task, action)?;
            if task.status == Status::InReview {
                return Err(wrong_status(task, action));
            }
        }
        Ok(self.update(record, |record| record.task = edited))
    }

    /// Checks what the transaction does to the graph as a whole.
    pub(super) fn check_graph(&self) -> Result<()> {
        self.require_room()?;
        let changes = &self.draft.changes;
        for change in changes {
            let blockers = change.new_blockers().into_iter().map(|id| (id, "blocker"));
            let mut named = blockers.chain(change.new_parent().map(|id| (id.clone(), "parent")));
            if let Some((id, what)) = named.find(|(id, _)| self.draft.outline(id).is_none()) {
                let message = format!("There is no task {id}, which is named as a {what}.");
                return Err(Error::new(ErrorCode::NotFound, message, "Create it first, or correct the id.").about(&id));
            }
        }
        wait_graph::check_acyclic(&self.draft, changes)?;
        changes.iter().filter(|change| change.new_parent().is_some()).try_for_each(|change| self.check_depth(change))
    }

    pub(super) fn require_room(&self) -> Result<()> {
        let created = self.draft.changes.iter().filter(|change| change.before.is_none()).count();
        if created > 0 && !self.draft.committed.has_room(created) {
            return Err(Error::over_limit("The store", limits::STORE_TASKS, "tasks", "Delete finished tasks."));
        }
        Ok(())
    }

    fn check_depth(&self, change: &Change) -> Result<()> {
        let parent_of = |id: &TaskId| self.draft.outline(id)?.parent().cloned();
        let mut depth = iter::successors(parent_of(&change.id), parent_of).take(limits::PARENT_DEPTH + 1).count();
        // A task that moves takes its descendants along. Those of a new task are new too, and checked themselves.
        let mut level = if change.before.is_some() { vec![change.id.clone()] } else { Vec::new() };
        while depth <= limits::PARENT_DEPTH {
            level = level.iter().flat_map(|id| self.draft.related(Relation::Children, id)).collect();
            if level.is_empty() {
                return Ok(());
            }
            depth += 1;
        }
        let hint = "Use a shallower parent; blockers can chain to any length.";
        Err(Error::over_limit("parent", limits::PARENT_DEPTH, "levels", hint).about(&change.id))
    }

    /// Says which way the new edges point, since mixing that up is the commonest mistake with dependencies.
    pub(super) fn edges_in_words(&self) -> Option<String> {
        let change = self.draft.changes.first()?;
        let (id, blockers) = (&change.id, change.new_blockers());
        let blockers = (!blockers.is_empty()).then(|| format!("{id} waits for {} to be completed.", listed(&blockers)));
        let is_open = |parent: &&TaskId| self.draft.get(parent).is_some_and(|it| !it.task.status.is_finished());
        let parent = change.new_parent().filter(is_open).map(|parent| format!("{parent} waits for its subtask {id}."));
        Some(blockers.into_iter().chain(parent).join(" ")).filter(|words| !words.is_empty())
    }
}

pub(super) fn id_taken(id: &TaskId, hint: &str) -> Error {
    Error::new(ErrorCode::Conflict, format!("Task {id} exists, and was created with other content."), hint).about(id)
}
