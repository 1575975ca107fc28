//! The work fields of a task: which values they may have, and how requests set them.

use foldhash::HashSet;
use itertools::Itertools;
use serde_json::Value;

use crate::request::{Edit, NewTask};
use crate::{Error, ErrorCode, Result, StoredTask, TaskId, limits, text};

impl StoredTask {
    /// Checks a task that came from a file against the limits that requests are held to.
    pub fn check_work(&self) -> Result<()> {
        subject(&self.subject)?;
        text::optional("description", self.description.as_deref())?;
        text::distinct("blockedBy", &self.blocked_by, limits::BLOCKERS)?;
        priority(self.priority)?;
        labels(&self.labels)?;
        max_attempts(self.max_attempts)?;
        text::names("artifacts", &self.artifacts, limits::ARTIFACTS, limits::PATH_CHARS)?;
        text::check_chars("checkpoint", self.checkpoint.as_deref().unwrap_or_default(), limits::CHECKPOINT_CHARS)?;
        text::check_bytes("evidence", self.evidence.iter().map(String::len).sum())?;
        for (field, text) in
            [("result", &self.result), ("error", &self.error), ("reason", &self.reason), ("answer", &self.answer)]
        {
            text::optional(field, text.as_deref())?;
        }
        self.extra.iter().try_for_each(|value| extra(value).map(drop))
    }
}

/// The checked work fields of a new task. `resolve` turns a reference to another task into its id.
pub fn work(id: TaskId, new: &NewTask, resolve: impl Fn(&str) -> Result<TaskId>) -> Result<StoredTask> {
    let blank = StoredTask::blank(id);
    let blockers: Vec<TaskId> = new.blocked_by.iter().map(|id| resolve(id)).try_collect()?;
    Ok(StoredTask {
        subject: subject(&new.subject)?,
        description: text::optional("description", new.description.as_deref().map(str::trim))?,
        blocked_by: text::distinct("blockedBy", blockers, limits::BLOCKERS)?,
        parent: new.parent.as_deref().filter(|id| !id.is_empty()).map(resolve).transpose()?,
        priority: priority(new.priority.unwrap_or(blank.priority))?,
        labels: labels(&new.labels)?,
        review: new.review,
        max_attempts: max_attempts(new.max_attempts.unwrap_or(blank.max_attempts))?,
        extra: new.extra.as_ref().map(extra).transpose()?.flatten(),
        ..blank
    })
}

/// `task` with an edit's values, checked.
pub fn edited(mut task: StoredTask, edit: &Edit) -> Result<StoredTask> {
    if *edit == (Edit { if_version: edit.if_version, ..Edit::new(&edit.id) }) {
        return Err(Error::new(ErrorCode::InvalidArgument, "The edit names nothing to change.", "Give a new value."));
    }
    if let Some(new) = &edit.subject {
        task.subject = subject(new)?;
    }
    if let Some(new) = &edit.description {
        task.description = text::optional("description", Some(new.trim()))?;
    }
    if let Some(new) = &edit.parent {
        task.parent = (!new.is_empty()).then(|| TaskId::lookup(new)).transpose()?;
    }
    task.extra = edit.extra.as_ref().map(extra).transpose()?.flatten().or(task.extra);
    task.priority = priority(edit.priority.unwrap_or(task.priority))?;
    task.max_attempts = max_attempts(edit.max_attempts.unwrap_or(task.max_attempts))?;
    task.review = edit.review.unwrap_or(task.review);

    let removed: HashSet<TaskId> = edit.remove_blockers.iter().map(|id| TaskId::lookup(id)).try_collect()?;
    task.blocked_by.retain(|id| !removed.contains(id));
    task.blocked_by = with_blockers(&task, &edit.add_blockers)?;
    task.labels.retain(|label| edit.remove_labels.iter().all(|removed| removed.trim() != label));
    task.labels = labels(task.labels.iter().chain(&edit.add_labels))?;
    Ok(task)
}

pub fn with_blockers(task: &StoredTask, added: &[String]) -> Result<Vec<TaskId>> {
    let added: Vec<TaskId> = added.iter().map(|id| TaskId::lookup(id)).try_collect()?;
    text::distinct("blockedBy", task.blocked_by.iter().cloned().chain(added), limits::BLOCKERS)
}

/// The names of the work fields in which two tasks differ.
pub fn differing_work(a: &StoredTask, b: &StoredTask) -> Vec<&'static str> {
    let fields = [
        ("subject", a.subject != b.subject),
        ("description", a.description != b.description),
        ("blockedBy", a.blocked_by.iter().sorted().ne(b.blocked_by.iter().sorted())),
        ("parent", a.parent != b.parent),
        ("priority", a.priority != b.priority),
        ("labels", a.labels.iter().sorted().ne(b.labels.iter().sorted())),
        ("review", a.review != b.review),
        ("maxAttempts", a.max_attempts != b.max_attempts),
        ("extra", a.extra != b.extra),
    ];
    fields.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}

fn subject(subject: &str) -> Result<String> {
    text::check_present("subject", subject)?;
    text::check_chars("subject", subject.trim(), limits::SUBJECT_CHARS)?;
    Ok(subject.trim().to_owned())
}

fn priority(priority: u8) -> Result<u8> {
    if priority > limits::LOWEST_PRIORITY {
        return Err(Error::invalid("priority", format!("There is no priority {priority}."), "Use 0 (first) to 4."));
    }
    Ok(priority)
}

fn max_attempts(attempts: u32) -> Result<u32> {
    if attempts == 0 {
        return Err(Error::invalid("maxAttempts", "maxAttempts is 0.", "Allow at least one attempt."));
    }
    Ok(attempts)
}

fn labels<'a>(labels: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>> {
    text::names("labels", labels, limits::LABELS, limits::NAME_CHARS)
}

fn extra(extra: &Value) -> Result<Option<Value>> {
    fn deeper_than(value: &Value, levels: usize) -> bool {
        match value {
            Value::Array(items) => levels == 0 || items.iter().any(|item| deeper_than(item, levels - 1)),
            Value::Object(fields) => levels == 0 || fields.values().any(|field| deeper_than(field, levels - 1)),
            _ => false,
        }
    }
    if deeper_than(extra, limits::EXTRA_DEPTH) {
        return Err(Error::over_limit("extra", limits::EXTRA_DEPTH, "levels of nesting", "Flatten it."));
    }
    text::check_bytes("extra", extra.to_string().len())?;
    Ok(Some(extra).filter(|extra| !extra.is_null()).cloned())
}
