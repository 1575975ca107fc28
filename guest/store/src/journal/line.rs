//! A commit's line in the journal. Its first three fields have fixed places, so that it can be checked unparsed,
//! also by a version that does not know the rest.

use std::ops::Range;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskstore_rules::{Error, Result};
use xxhash_rust::xxh64::xxh64;

use crate::commit::Commit;
use crate::layout::Generation;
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

/// What a line holds: one of the last three fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    format: u64,
    pub sequence: u64,
    pub synced: u64,
    pub commit: Option<Commit>,
    pub side_file: Option<SideFile>,
    pub forward: Option<Forward>,
}

/// The end of a journal, which goes on in another.
#[derive(Clone, Serialize, Deserialize)]
pub struct Forward {
    pub journal: Generation,
    /// How much of that one is on disk.
    pub length: u64,
    /// The lines that follow there, which whoever writes next puts in place. `None` in a stub, where all that is done.
    pub carried: Option<String>,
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
        Self::whole(bytes).filter(|line| line.previous() == Some(end.checksum))
    }

    /// Each whole line in `bytes` with its offset, wherever it starts.
    pub fn all_in(bytes: &'a [u8]) -> impl Iterator<Item = (usize, Self)> {
        // Text in a commit has its quotes escaped, but an `extra` can look like the start of a line.
        let mut line_end = 0;
        memchr::memmem::find_iter(bytes, START).filter_map(move |start| {
            let rest =
                bytes.get(start..).filter(|rest| start >= line_end && rest.get(PREVIOUS).and_then(hex).is_some());
            Self::whole(rest?).inspect(|line| line_end = start + line.bytes.len()).map(|line| (start, line))
        })
    }

    /// Whether `bytes` are just the line that ends at `mark`.
    pub fn ends_at(mark: Mark, bytes: &[u8]) -> bool {
        Line::whole(bytes).is_some_and(|line| (line.checksum, line.bytes.len() as u64) == (mark.checksum, mark.length))
    }

    pub fn previous(&self) -> Option<u64> {
        hex(&self.bytes[PREVIOUS])
    }

    /// The mark after this line, given the one before it.
    pub fn end(&self, start: Mark, sequence: u64) -> Mark {
        let length = self.bytes.len() as u64;
        Mark { sequence, position: start.position + length, checksum: self.checksum, length }
    }

    /// The fields that every line has, whatever else is wrong with it.
    pub fn heading(&self) -> Option<Heading> {
        serde_json::from_slice(self.bytes).ok()
    }

    /// The outer error is for a line in a newer format.
    pub fn content(&self) -> Result<serde_json::Result<Content>> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u64,
        }
        let content = parse::<Content>(self.bytes);
        let format = match &content {
            Ok(content) => content.format,
            Err(_) => serde_json::from_slice::<Versioned>(self.bytes).map_or(0, |line| line.format),
        };
        if format > u64::from(FORMAT) {
            return Err(Error::too_new("The journal's format", format, FORMAT));
        }
        Ok(content)
    }
}

#[derive(Deserialize)]
pub struct Heading {
    pub sequence: u64,
    synced: u64,
}

/// As text, so that it is checked for UTF-8 once and not string by string.
pub fn parse<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    serde_json::from_str(str::from_utf8(bytes).map_err(serde::de::Error::custom)?)
}

/// A line's last field, with its key.
pub fn field(key: &str, value: &impl Serialize) -> String {
    format!(r#""{key}":{}"#, serde_json::to_string(value).expect("a commit always serializes"))
}

/// The line with the [`field`] of commit `sequence`, at least `length` bytes long, and the mark after it.
pub fn render(end: Mark, sequence: u64, nonce: u128, synced: u64, field: &str, length: usize) -> (Vec<u8>, Mark) {
    let previous = end.checksum;
    let mut bytes = format!(
        r#"{{"nonce":"{nonce:032x}","checksum":"{:016x}","previous":"{previous:016x}","format":{FORMAT},"sequence":{sequence},"synced":{synced},{field}}}"#,
        0
    )
    .into_bytes();
    bytes.resize(bytes.len().max(length.saturating_sub(1)), b' ');
    bytes.push(b'\n');
    let checksum = checksum_of(&bytes);
    bytes[CHECKSUM].copy_from_slice(format!("{checksum:016x}").as_bytes());
    let mark = Line { bytes: &bytes, checksum }.end(end, sequence);
    (bytes, mark)
}

/// The furthest position that any whole line in `bytes` knows to be synced.
pub fn furthest_synced(bytes: &[u8]) -> u64 {
    Line::all_in(bytes).filter_map(|(_, line)| line.heading()).map(|heading| heading.synced).max().unwrap_or(0)
}

fn checksum_of(line: &[u8]) -> u64 {
    xxh64(&line[CHECKSUM.end..], xxh64(&line[..CHECKSUM.start], 0))
}

/// In lower case only: a checksum does not cover itself, so it must have just one spelling.
fn hex(digits: &[u8]) -> Option<u64> {
    let digit = |digit: &u8| b"0123456789abcdef".iter().position(|known| known == digit);
    digits.iter().try_fold(0, |number, next| Some(number << 4 | digit(next)? as u64))
}
