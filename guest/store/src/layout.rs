//! Every name in a store's folder. `docs/format.md` describes what they hold.

use taskstore_rules::TaskId;

pub const ROOT: &str = ".";
pub const PRIVATE: &str = ".store";
pub const GITIGNORE: &str = ".store/.gitignore";
pub const JOURNAL: &str = ".store/journal-1.jsonl";
pub const WATERMARK: &str = ".store/published";
pub const SLOTS: &str = ".store/slots";
pub const SIDE_FILES: &str = ".store/large";
pub const STAGING: &str = ".store/staging";
pub const ORIGINALS: &str = ".store/originals";
pub const QUARANTINE: &str = ".store/quarantine";

/// The number in the journal's name, with which its slots' names start.
const JOURNAL_NUMBER: &str = "1";

/// The slot for the commit at `position`. Each `fallback` is used only when the one before holds rubbish.
pub fn slot(position: u64, fallback: u32) -> String {
    match fallback {
        0 => format!("{SLOTS}/{JOURNAL_NUMBER}-{position}"),
        _ => format!("{SLOTS}/{JOURNAL_NUMBER}-{position}.{fallback}"),
    }
}

/// Where a commit is written before it is linked to a slot.
pub fn slot_candidate(position: u64, nonce: u128) -> String {
    format!("{}.{nonce:032x}.tmp", slot(position, 0))
}

/// The position that a slot or candidate is for.
pub fn slot_position(name: &str) -> Option<u64> {
    name.strip_prefix(JOURNAL_NUMBER)?.strip_prefix('-')?.split('.').next()?.parse().ok()
}

pub fn task_file(id: &TaskId) -> String {
    format!("{id}.json")
}

/// Where a file that was there before the journal is kept.
pub fn original(name: &str) -> String {
    format!("{ORIGINALS}/{name}")
}

/// Where a task file is written before it is renamed into place.
pub fn staged_file(id: &TaskId, sequence: u64, nonce: u64) -> String {
    format!("{STAGING}/{id}.{sequence}.{nonce:016x}.tmp")
}

/// The id and sequence number in the name of a staged file.
pub fn staged_version(name: &str) -> Option<(&str, u64)> {
    let mut parts = name.strip_suffix(".tmp")?.rsplitn(3, '.').skip(1);
    let sequence = parts.next()?.parse().ok()?;
    Some((parts.next()?, sequence))
}
