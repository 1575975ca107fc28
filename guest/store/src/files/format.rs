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

/// The file for a task as of commit `sequence`. The store's `identity` seeds the checksum, so a file that came from
/// another clone does not pass as an old one of ours.
pub fn render(task: &StoredTask, order: u64, sequence: u64, identity: u64) -> Vec<u8> {
    let file = TaskFile { task, order, sequence, checksum: NO_CHECKSUM.to_owned(), unknown: Map::new() };
    let mut bytes = serde_json::to_vec_pretty(&file).expect("a task always serializes");
    bytes.push(b'\n');
    let checksum = format!("{:016x}", xxh64(&bytes, identity));
    let end = bytes.len() - "\"\n}\n".len();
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
    let is_ours = genuine.ends_with(format!("\"{}\"\n}}\n", file.checksum).as_bytes());
    is_ours.then_some(file.sequence)
}

pub fn is_json_object(bytes: &[u8]) -> bool {
    taskstore_formats::decode(bytes).is_ok_and(|text| serde_json::from_str::<Map<String, Value>>(&text).is_ok())
}
