//! One record of another tool. The tools and their ports overlap so much, also within one folder, that fields are
//! known by their names and not by the format that they are in.

use serde_json::value::RawValue;
use serde_json::{Value, json};
use taskstore_rules::batch::Incoming;
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::{Status, StoredTask, limits};

use crate::fields::{self, Fields, items, scalar};
use crate::words::{self, Edge, Meaning};
use crate::{Found, Kind, native};

const SUBJECT: &[&str] = &["subject", "title", "name", "content"];

/// `None` if the record has no id, or nothing else that a task has.
pub fn read(file: &str, json: &RawValue, mut fields: Fields<'_>, problems: &mut Vec<Problem>) -> Option<Found> {
    let name = fields.text(&["id", "task_id", "taskId"])?.trim().to_owned();
    SUBJECT.iter().chain(&["status", "description"]).find(|name| fields.has(name))?;
    let incoming = Incoming { task: StoredTask::blank(native::stand_in()), token: None, is_native: false };
    let mut found = Found {
        name,
        file: file.to_owned(),
        incoming,
        blocked_by: Vec::new(),
        blocks: Vec::new(),
        parent: None,
        order: 0,
        kind: Kind::Work,
        is_in_conflict: false,
        json: json.get().to_owned(),
    };
    read_work(&mut found, &mut fields, problems);
    read_edges(&mut found, &mut fields);
    read_status(&mut found, &mut fields, problems);
    read_progress(&mut found.incoming, &mut fields);
    // The original's name for a field wins over one that was made up here.
    fields.rest().into_iter().for_each(|(name, value)| found.keep(&name, value));
    Some(found)
}

fn read_work(found: &mut Found, fields: &mut Fields<'_>, problems: &mut Vec<Problem>) {
    let subject = fields.text(SUBJECT).unwrap_or_default().trim().to_owned();
    let fitting: String = subject.chars().take(limits::SUBJECT_CHARS).collect();
    if subject.is_empty() {
        problems.push(Problem::new(
            ProblemKind::Adjusted,
            [&found.name],
            format!("{} has no subject, so its id serves.", found.name),
        ));
    } else if fitting.len() < subject.len() {
        let message = format!("The subject of {} is too long. It is whole in extra.originalSubject.", found.name);
        problems.push(Problem::new(ProblemKind::Adjusted, [&found.name], message));
        found.keep("originalSubject", subject);
    }
    let task = &mut found.incoming.task;
    task.subject = if fitting.is_empty() { found.name.clone() } else { fitting.trim_end().to_owned() };
    task.description = fields.text(&["description"]).map(|text| text.trim().to_owned());
    task.priority = fields.take(&["priority"], |json| words::priority(&scalar(json)?)).unwrap_or(task.priority);
    task.labels = fields.list(&["labels", "tags"]).iter().map(|label| label.trim().to_owned()).collect();
}

fn read_edges(found: &mut Found, fields: &mut Fields<'_>) {
    found.blocked_by = fields.list(&["blockedBy", "blocked_by", "dependencies", "dependsOn", "depends_on"]);
    found.blocks = fields.list(&["blocks"]);
    found.parent = fields.text(&["parent", "parent_id"]);
    // What is still there has objects in it, as beads writes them.
    let mut others = Vec::new();
    for json in fields.take(&["dependencies"], |json| Some(items(json))).unwrap_or_default() {
        let edge = Fields::of(json);
        let text = |name| scalar(edge.as_ref()?.get(name)?);
        let is_own = text("issue_id").is_none_or(|id| id == found.name);
        match (text("depends_on_id").or_else(|| scalar(json)), words::edge(&text("type").unwrap_or_default())) {
            (Some(target), Edge::Blocker) if is_own => found.blocked_by.push(target),
            (Some(target), Edge::Blocker) if target == found.name => found.blocks.extend(text("issue_id")),
            (Some(target), Edge::Parent) if is_own && found.parent.is_none() => found.parent = Some(target),
            _ => others.push(fields::value(json)),
        }
    }
    if !others.is_empty() {
        found.keep("dependencies", others);
    }
}

fn read_status(found: &mut Found, fields: &mut Fields<'_>, problems: &mut Vec<Problem>) {
    let as_written = |json: &RawValue| Some(scalar(json).unwrap_or_else(|| json.get().to_owned()));
    let word = fields.take(&["status", "state"], as_written).unwrap_or_default();
    let set_aside = |why: &str| (Status::Paused, Some(format!("Imported with the status {word:?}{why}.")));
    let (mut status, mut reason) = match words::status(&word) {
        Meaning::Is(Status::Paused) => set_aside(""),
        Meaning::Is(status) => (status, None),
        // Lifted again once its blockers are known, if they explain it.
        Meaning::Blocked => (Status::Paused, Some(crate::graph::BLOCKED.to_owned())),
        Meaning::Deleted => {
            found.kind = Kind::Tombstone;
            return;
        }
        Meaning::Unknown => {
            let message = format!("{} has the unknown status {word:?}, and is paused.", found.name);
            problems.push(Problem::new(ProblemKind::UnknownStatus, [&found.name], message));
            set_aside(", which is not known")
        }
    };
    let value = |name| fields.get(name).map_or(Value::Null, fields::value);
    let is_bookkeeping = value("issue_type").as_str().is_some_and(words::is_bookkeeping)
        || [&value("metadata")["_internal"], &value("ephemeral"), &value("wisp")].contains(&&json!(true));
    if is_bookkeeping {
        found.kind = Kind::Bookkeeping;
        if !status.is_finished() {
            (status, reason) = (Status::Cancelled, Some("A bookkeeping record of another tool, not work.".to_owned()));
        }
    } else if value("pinned") == true && status == Status::Pending {
        (status, reason) = set_aside(", and pinned");
    }
    if !word.is_empty() && word != status.to_string() {
        found.keep("originalStatus", word);
    }
    let task = &mut found.incoming.task;
    (task.status, task.reason, task.review) = (status, reason, status == Status::InReview);
}

fn read_progress(Incoming { task, token, .. }: &mut Incoming, fields: &mut Fields<'_>) {
    // In beads the owner is the person responsible, and not who works on it.
    let holder: &[&str] = if fields.has("issue_type") { &["assignee"] } else { &["claimed_by", "owner", "assignee"] };
    // Never left for `extra`, where an export would show it.
    let old_token = fields.text(&["claim_token", "claimToken"]);
    match task.status {
        Status::InProgress => {
            task.owner = fields.text(holder);
            task.lease_expires_at = fields.time(&["lease_expires_at", "leaseExpiresAt"]);
            *token = old_token;
        }
        Status::Completed | Status::InReview => task.completed_by = fields.text(holder),
        Status::Failed => task.failures = 1,
        Status::Pending => task.not_before = fields.time(&["defer_until"]),
        Status::Paused | Status::Cancelled => {}
    }
    holder.iter().for_each(|name| _ = fields.take(&[name], |json| scalar(json).filter(String::is_empty)));
    task.checkpoint = fields.text(&["checkpoint"]);
    task.artifacts = fields.list(&["artifacts"]);
    task.result = fields.text(&["result", "close_reason"]);
    task.error = fields.text(&["error"]);
    task.created_by = fields.text(&["created_by", "createdBy"]).unwrap_or_else(|| "import".to_owned());
    task.created_at = fields.time(&["created_at", "createdAt"]).unwrap_or_default();
    task.updated_at = fields.time(&["updated_at", "updatedAt"]).unwrap_or_default();
    task.version = 1;
}
