//! A whole graph in one transaction.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Transaction;
use super::define::id_taken;
use crate::permission::{UNFINISHED, require_status};
use crate::reply::{Planned, Updated};
use crate::request::{NewTask, Plan};
use crate::text::{self, quoted};
use crate::view::Graph;
use crate::wait_graph::cycle_error;
use crate::work::{differing_work, work};
use crate::{Digest, Error, Result, StoredTask, TaskId, limits};

impl Transaction<'_> {
    pub(super) fn plan(&mut self, plan: &Plan) -> Result<Planned> {
        if plan.tasks.len() > limits::PLAN_TASKS {
            return Err(Error::over_limit("plan", limits::PLAN_TASKS, "tasks", "Split it into several plans."));
        }
        if plan.tasks.iter().map(text_bytes).sum::<usize>() > limits::PLAN_BYTES {
            return Err(Error::over_limit("plan", limits::PLAN_BYTES, "bytes", "Split it into several plans."));
        }
        let (ids, keys) = self.name_entries(&plan.tasks)?;
        let mut planned = Planned {
            created: Vec::new(),
            updated: Vec::new(),
            unchanged: Vec::new(),
            keys,
            total: ids.len() as u64,
            dry_run: plan.dry_run,
        };
        for (index, (entry, id)) in plan.tasks.iter().zip(ids).enumerate() {
            let resolve = |name: &str| planned.keys.get(name.trim()).cloned().map_or_else(|| TaskId::lookup(name), Ok);
            let placed = work(id, entry, resolve).and_then(|work| self.place(work, plan.update, &mut planned));
            placed.map_err(|error| in_entry(error, index, entry))?;
        }
        self.check_graph().map_err(|error| in_keys(error, &planned.keys))?;
        Ok(planned)
    }

    /// The id of each entry, and of each key.
    fn name_entries(&self, entries: &[NewTask]) -> Result<(Vec<TaskId>, BTreeMap<String, TaskId>)> {
        let repeated = |field, name: &str| {
            let message = format!("{} names another entry too.", quoted(name));
            Error::invalid(field, message, "Give each entry its own id or key.")
        };
        let mut taken = HashSet::default();
        let mut chosen = Vec::with_capacity(entries.len());
        for (index, entry) in entries.iter().enumerate() {
            let id = entry.id.as_deref().map(TaskId::new).transpose().map_err(|error| in_entry(error, index, entry))?;
            if let Some(id) = &id
                && !taken.insert(id.clone())
            {
                return Err(in_entry(repeated("id", id), index, entry));
            }
            chosen.push(id);
        }
        let mut ids = Vec::with_capacity(entries.len());
        let mut keys = BTreeMap::new();
        for (index, (entry, id)) in entries.iter().zip(chosen).enumerate() {
            let id = id.unwrap_or_else(|| self.draw_id(|id| taken.contains(id)));
            taken.insert(id.clone());
            if let Some(key) = entry.key.as_deref().map(str::trim) {
                let is_other_id = TaskId::new(key).is_ok_and(|other| other != id && taken.contains(&other));
                let is_repeat = is_other_id || keys.insert(key.to_owned(), id.clone()).is_some();
                text::check_present("key", key)
                    .and_then(|()| text::check_chars("key", key, limits::NAME_CHARS))
                    .and_then(|()| if is_repeat { Err(repeated("key", key)) } else { Ok(()) })
                    .map_err(|error| in_entry(error, index, entry))?;
            }
            ids.push(id);
        }
        Ok((ids, keys))
    }

    fn place(&mut self, work: StoredTask, update: bool, planned: &mut Planned) -> Result<()> {
        let id = work.id.clone();
        let Some(existing) = self.draft.outline(&id) else {
            self.insert(work);
            planned.created.push(id);
            return Ok(());
        };
        let is_repeat = existing.definition() == Digest::of_work(&work);
        if !update {
            if !is_repeat {
                return Err(id_taken(&id, "Choose another id, or plan with update to edit that task."));
            }
            planned.unchanged.push(id);
            return Ok(());
        }
        let record = self.find(&id)?;
        let fields = differing_work(&record.task, &work);
        let editable = require_status(&record.task, UNFINISHED, "update")
            .and_then(|()| self.require_unheld(&record.task, "update"));
        // An entry that still reads as first planned asks for nothing new, so work on it does not hold up the rest.
        if fields.is_empty() || (is_repeat && editable.is_err()) {
            planned.unchanged.push(id);
            return Ok(());
        }
        editable?;
        let StoredTask {
            subject, description, blocked_by, parent, priority, labels, review, max_attempts, extra, ..
        } = work;
        let old = record.task.clone();
        let edited = StoredTask {
            subject,
            description,
            blocked_by,
            parent,
            priority,
            labels,
            review,
            max_attempts,
            extra,
            ..old
        };
        self.rework(&record, edited)?;
        planned.updated.push(Updated { id, fields: fields.into_iter().map(str::to_owned).collect() });
        Ok(())
    }
}

fn text_bytes(entry: &NewTask) -> usize {
    let NewTask { subject, id, key, description, blocked_by, parent, labels, extra, .. } = entry;
    let texts = [id, key, description, parent].into_iter().flatten().chain(blocked_by).chain(labels).chain([subject]);
    texts.map(String::len).sum::<usize>() + extra.as_ref().map_or(0, |extra| extra.to_string().len())
}

fn in_entry(error: Error, index: usize, entry: &NewTask) -> Error {
    let name = entry.id.as_ref().or(entry.key.as_ref()).unwrap_or(&entry.subject);
    Error { message: format!("Entry {} ({}): {}", index + 1, quoted(name), error.message), ..error }
}

/// The ids drawn for a refused plan mean nothing to its author, so a cycle is told in keys.
fn in_keys(error: Error, keys: &BTreeMap<String, TaskId>) -> Error {
    let Some(path) = &error.details.path else { return error };
    let key_of: HashMap<&str, &String> = keys.iter().map(|(key, id)| (id.as_str(), key)).collect();
    cycle_error(path.iter().map(|id| key_of.get(id.as_str()).copied().unwrap_or(id).clone()).collect())
}
