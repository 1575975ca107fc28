//! A task file: the stored fields, then three by which the store knows its own work.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use taskstore_rules::{Record, StoredTask};
use xxhash_rust::xxh64::xxh64;

#[derive(Serialize, Deserialize)]
pub struct TaskFile<Task = StoredTask> {
    #[serde(flatten)]
    pub task: Task,
    /// Its place in creation order.
    #[serde(default)]
    pub order: u64,
    /// The commit that it shows.
    #[serde(default)]
    pub sequence: u64,
    #[serde(default)]
    pub checksum: String,
    #[serde(flatten)]
    pub unknown: Map<String, Value>,
}

/// Stands in for the checksum while that is worked out.
const NO_CHECKSUM: &str = "0000000000000000";
/// What follows the checksum.
const END: &str = "\"\n}\n";

/// The file for a task as of commit `sequence`. The store's `identity` seeds the checksum, so a file that came from
/// another clone does not pass as an old one of ours.
pub fn render(task: &StoredTask, order: u64, sequence: u64, identity: u64) -> Vec<u8> {
    let file = TaskFile { task, order, sequence, checksum: NO_CHECKSUM.to_owned(), unknown: Map::new() };
    let mut bytes = serde_json::to_vec_pretty(&file).expect("a task always serializes");
    bytes.push(b'\n');
    let (checksum, end) = (format!("{:016x}", xxh64(&bytes, identity)), bytes.len() - END.len());
    bytes[end - NO_CHECKSUM.len()..end].copy_from_slice(checksum.as_bytes());
    bytes
}

pub fn render_record(record: &Record, sequence: u64, identity: u64) -> Vec<u8> {
    render(&record.task, record.order, sequence, identity)
}

/// `None` unless `bytes` have the shape of our task files, whichever store wrote them.
pub fn parse(bytes: &[u8]) -> Option<TaskFile> {
    serde_json::from_str(&taskstore_formats::decode(bytes).ok()?).ok().filter(|file: &TaskFile| file.unknown.is_empty())
}

/// The commit that a file shows, if this store wrote it. Line ends and indentation do not matter.
pub fn sequence_if_ours(file: &TaskFile, identity: u64) -> Option<u64> {
    let genuine = render(&file.task, file.order, file.sequence, identity);
    genuine.ends_with(format!("\"{}{END}", file.checksum).as_bytes()).then_some(file.sequence)
}

/// The same without parsing, for the file of the task `id` if not a byte of it has changed.
pub fn sequence_if_untouched(bytes: &[u8], id: &str, identity: u64) -> Option<u64> {
    let (rest, checksum) = str::from_utf8(bytes).ok()?.strip_suffix(END)?.rsplit_once('"')?;
    let genuine = xxh64([rest, "\"", NO_CHECKSUM, END].concat().as_bytes(), identity);
    let (head, sequence) = rest.strip_suffix(",\n  \"checksum\": ")?.rsplit_once(' ')?;
    let is_ours = checksum == format!("{genuine:016x}") && head.split('"').nth(3) == Some(id);
    sequence.parse().ok().filter(|_| is_ours)
}

pub fn is_json_object(bytes: &[u8]) -> bool {
    taskstore_formats::decode(bytes).is_ok_and(|text| serde_json::from_str::<Map<String, Value>>(&text).is_ok())
}
