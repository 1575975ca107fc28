//! How the file in a task's place stands to the task.

use std::io::{self, ErrorKind};

use taskstore_rules::Record;

use super::{LARGEST_FILE, adopt, format};
use crate::folder::{self, Folder};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// It shows the task as it is, or is absent like the task.
    Current,
    Missing,
    /// Nothing is lost by replacing it.
    Stale,
    /// It is ours, and shows this later commit.
    Ahead(u64),
    /// A task file that someone else wrote.
    Foreign,
    /// No task file at all.
    Damaged,
}

/// Judges the file `name` against `record`, which is its task as of commit `sequence`.
pub fn judge(
    folder: &impl Folder,
    name: &str,
    record: Option<&Record>,
    sequence: u64,
    identity: u64,
) -> io::Result<Verdict> {
    let bytes = match folder::read(folder, name, LARGEST_FILE) {
        Ok(Some(bytes)) => bytes,
        Ok(None) => return Ok(if record.is_some() { Verdict::Missing } else { Verdict::Current }),
        Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::PermissionDenied) => {
            return Ok(Verdict::Damaged);
        }
        Err(cause) => return Err(cause),
    };
    // Nearly every file is one of these, and parsing it would take as long as writing the next.
    match format::sequence_if_untouched(&bytes, name.strip_suffix(".json").unwrap_or(name), identity) {
        Some(own) if own < sequence => return Ok(Verdict::Stale),
        Some(_) if record.is_some_and(|record| format::render_record(record, sequence, identity) == bytes) => {
            return Ok(Verdict::Current);
        }
        _ => {}
    }
    let file = format::parse(&bytes);
    let both = record.zip(file.as_ref());
    let is_right = both.is_some_and(|(record, file)| record.task == file.task);
    let is_in_its_place = file.as_ref().is_some_and(|file| name.strip_suffix(".json") == Some(&file.task.id));
    Ok(match file.as_ref().and_then(|file| format::sequence_if_ours(file, identity)) {
        Some(own) if own == sequence && is_right => Verdict::Current,
        Some(own) if own <= sequence && is_in_its_place => Verdict::Stale,
        Some(own) if is_in_its_place => Verdict::Ahead(own),
        Some(_) => Verdict::Foreign,
        // Another clone's file stays while it is right, or each clone would rewrite all that it pulls.
        None if is_right => Verdict::Current,
        None if both.is_some_and(|(record, file)| record.was_imported_from(&file.task)) => Verdict::Stale,
        // A power cut can leave a file empty.
        None if bytes.is_empty() || adopt::is_kept(folder, name, &bytes)? => Verdict::Stale,
        None if format::is_json_object(&bytes) => Verdict::Foreign,
        None => Verdict::Damaged,
    })
}
