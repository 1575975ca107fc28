//! A commit's line in the journal. Its first three fields have fixed places, so that it can be checked unparsed,
//! also by a version that does not know the rest.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use taskstore_rules::{Error, Result};
use xxhash_rust::xxh64::xxh64;

use super::damaged;
use crate::commit::Commit;
use crate::log::Mark;

const FORMAT: u32 = 1;

const START: &[u8] = br#"{"nonce":""#;
pub const NONCE: Range<usize> = 10..42;
const CHECKSUM: Range<usize> = 56..72;
const PREVIOUS: Range<usize> = 86..102;

/// A line that ends in a newline and matches its checksum.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub bytes: &'a [u8],
    checksum: u64,
}

/// Where a line keeps its commit: in one field or the other.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    format: u64,
    pub synced: u64,
    pub commit: Option<Commit>,
    pub side_file: Option<SideFile>,
}

/// A commit that is too large for a line.
#[derive(Serialize, Deserialize)]
pub struct SideFile {
    pub name: String,
    checksum: String,
}

impl SideFile {
    pub fn new(name: String, bytes: &[u8]) -> Self {
        Self { name, checksum: format!("{:016x}", xxh64(bytes, 0)) }
    }

    pub fn holds(&self, bytes: &[u8]) -> bool {
        hex(self.checksum.as_bytes()) == Some(xxh64(bytes, 0))
    }
}

impl<'a> Line<'a> {
    /// The line that `bytes` start with, if it is whole.
    fn whole(bytes: &'a [u8]) -> Option<Self> {
        let bytes = &bytes[..=memchr::memchr(b'\n', bytes)?];
        let checksum = hex(bytes.get(CHECKSUM)?)?;
        (bytes.len() > PREVIOUS.end && checksum == checksum_of(bytes)).then_some(Self { bytes, checksum })
    }

    /// The line that `bytes` start with, if it is whole and follows the commit that ends at `end`.
    pub fn following(end: Mark, bytes: &'a [u8]) -> Option<Self> {
        Self::whole(bytes).filter(|line| hex(&line.bytes[PREVIOUS]) == Some(end.checksum))
    }

    /// The mark after this line, given the one before it.
    pub fn end(&self, start: Mark) -> Mark {
        Mark {
            sequence: start.sequence + 1,
            position: start.position + self.bytes.len() as u64,
            checksum: self.checksum,
        }
    }

    pub fn content(&self, start: Mark) -> Result<Content> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let content = serde_json::from_slice::<Content>(self.bytes);
        let format = match &content {
            Ok(content) => content.format,
            Err(_) => serde_json::from_slice::<Versioned>(self.bytes).map_or(0, |line| line.format),
        };
        if format > u64::from(FORMAT) {
            return Err(Error::too_new("The journal's format", format, FORMAT));
        }
        content.map_err(|cause| damaged(start, cause))
    }
}

/// The line that follows `end`, at least `length` bytes long. `field` is its commit or side file, with the key.
pub fn render(end: Mark, nonce: u128, synced: u64, field: &str, length: usize) -> Vec<u8> {
    let (previous, sequence) = (end.checksum, end.sequence + 1);
    let mut bytes = format!(
        r#"{{"nonce":"{nonce:032x}","checksum":"{:016x}","previous":"{previous:016x}","format":{FORMAT},"sequence":{sequence},"synced":{synced},{field}}}"#,
        0
    )
    .into_bytes();
    bytes.resize(bytes.len().max(length.saturating_sub(1)), b' ');
    bytes.push(b'\n');
    let checksum = format!("{:016x}", checksum_of(&bytes));
    bytes[CHECKSUM].copy_from_slice(checksum.as_bytes());
    bytes
}

/// The furthest position that any whole line in `bytes` knows to be synced, wherever that line starts.
pub fn furthest_synced(bytes: &[u8]) -> u64 {
    #[derive(Deserialize)]
    struct Witness {
        synced: u64,
    }
    let starts = memchr::memmem::find_iter(bytes, START).map(|start| &bytes[start..]);
    let lines = starts.filter(|rest| rest.get(CHECKSUM).and_then(hex).is_some()).filter_map(Line::whole);
    lines.filter_map(|line| serde_json::from_slice::<Witness>(line.bytes).ok()).map(|it| it.synced).max().unwrap_or(0)
}

fn checksum_of(line: &[u8]) -> u64 {
    xxh64(&line[CHECKSUM.end..], xxh64(&line[..CHECKSUM.start], 0))
}

fn hex(digits: &[u8]) -> Option<u64> {
    u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
