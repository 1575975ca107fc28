//! Reads tasks as other tools and other clones have stored them, and makes them fit the task model.
//!
//! It decides nothing about a store: the rules merge the [`Batch`] that comes out. Whatever does not fit is kept in
//! `extra`, and whatever a person should know of is a problem in the batch.

mod duplicates;
mod fields;
mod foreign;
mod graph;
mod ids;
mod native;
mod source;
mod task_master;
mod words;

use std::io;

use encoding_rs_io::DecodeReaderBytesBuilder;
use taskstore_rules::batch::{Batch, Incoming};
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::request::Import;
use taskstore_rules::{Error, Result, limits};

/// Text in UTF-8, or in UTF-16 with a byte-order mark.
pub fn decode(bytes: &[u8]) -> io::Result<String> {
    io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
}

/// What to do where an import would be refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// Refuse it.
    Refuse,
    /// Leave out the records at fault, for a folder that is read in place and must stay usable.
    LeaveOut,
}

/// The tasks in the request's files, in creation order.
pub fn read(import: &Import, strictness: Strictness) -> Result<Batch> {
    if import.files.iter().map(|file| file.text.len()).sum::<usize>() > limits::PLAN_BYTES {
        return Err(Error::over_limit("import", limits::PLAN_BYTES, "bytes", "Split it into several files."));
    }
    let mut problems = Vec::new();
    let mut found = Vec::new();
    for file in &import.files {
        found.extend(source::read(file, import.folder, &mut problems)?);
        if found.len() > limits::PLAN_TASKS && strictness == Strictness::Refuse {
            return Err(too_many_tasks());
        }
    }
    let records = found.len();
    let mut found = duplicates::resolve(found, import.prefer, strictness, &mut problems)?;
    if import.folder {
        found.sort_by_cached_key(|it| (it.created_at(), it.order, ids::natural_order(&it.name)));
    }
    let names = ids::Names::of(&found, import.prefix.as_deref(), &mut problems)?;
    let (mut tasks, mut files) = (Vec::new(), Vec::new());
    for Found { incoming, file, .. } in graph::link(found, &names, &mut problems) {
        match incoming.task.check_work() {
            Ok(()) => {
                tasks.push(incoming);
                files.push(file);
            }
            Err(error) if import.folder => problems.push(left_out(&file, &error.message)),
            Err(error) => return Err(Error { message: format!("Task {}: {error}", incoming.task.id), ..error }),
        }
    }
    Ok(Batch { skipped: (records - tasks.len()) as u64, tasks, files, problems })
}

fn too_many_tasks() -> Error {
    Error::over_limit("import", limits::PLAN_TASKS, "tasks", "Split it into several files.")
}

/// The problem with a file in a folder that cannot be used.
pub fn left_out(file: &str, cause: &str) -> Problem {
    let message = format!("{file} is not a sound task file, and was left out: {}.", cause.trim_end_matches('.'));
    Problem::new(ProblemKind::Unreadable, [""; 0], message)
}

/// One record, with its references still in the source's own names.
struct Found {
    /// Its id in the source, qualified by its tag if that is not the main one.
    name: String,
    /// The file that it is in.
    file: String,
    /// With a stand-in for its id, and no edges.
    incoming: Incoming,
    blocked_by: Vec<String>,
    blocks: Vec<String>,
    parent: Option<String>,
    order: u64,
    kind: Kind,
    /// Whether it is from a file with git's conflict markers.
    is_in_conflict: bool,
    /// The record as it was written.
    json: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// Written by taskstore.
    Native,
    Work,
    /// Of Task Master, where two records with one id are two tasks, not two versions of one.
    Numbered,
    /// A tool's own record of an agent, a message or the like.
    Bookkeeping,
    /// Says that a task was deleted.
    Tombstone,
}

impl Found {
    fn created_at(&self) -> taskstore_rules::Timestamp {
        self.incoming.task.created_at
    }

    /// Keeps a value that no field can take.
    fn keep(&mut self, name: &str, value: impl Into<serde_json::Value>) {
        match self.incoming.task.extra.get_or_insert_with(|| serde_json::json!({})) {
            serde_json::Value::Object(extra) => drop(extra.insert(name.to_owned(), value.into())),
            other => *other = serde_json::json!({ "extra": other.take(), name: value.into() }),
        }
    }
}
