//! Every name in a store's folder. `docs/format.md` describes what they hold.

use std::fmt;

use serde::{Deserialize, Serialize};
use taskstore_rules::TaskId;

pub const ROOT: &str = ".";
pub const PRIVATE: &str = ".store";
pub const GITIGNORE: &str = ".store/.gitignore";
pub const WATERMARK: &str = ".store/published";
pub const SLOTS: &str = ".store/slots";
pub const SIDE_FILES: &str = ".store/large";
pub const INDEX: &str = ".store/index";
pub const STAGING: &str = ".store/staging";
pub const ORIGINALS: &str = ".store/originals";
pub const QUARANTINE: &str = ".store/quarantine";

/// Names a journal. Of those that are written to follow the same one, only one ever takes its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Generation {
    pub number: u64,
    nonce: Option<u64>,
}

impl Generation {
    /// Its file is always there: as the journal, or as a stub that points to it.
    pub const FIRST: Self = Self { number: 1, nonce: None };

    pub fn next(self, nonce: u64) -> Self {
        Self { number: self.number.saturating_add(1), nonce: Some(nonce) }
    }

    fn parse(text: &str) -> Option<Self> {
        match text.split_once('.') {
            None => (text == "1").then_some(Self::FIRST),
            Some((number, nonce)) => {
                Some(Self { number: number.parse().ok()?, nonce: Some(u64::from_str_radix(nonce, 16).ok()?) })
            }
        }
    }

    pub fn of_journal(name: &str) -> Option<Self> {
        Self::parse(name.strip_prefix("journal-")?.strip_suffix(".jsonl")?)
    }

    pub fn journal(self) -> String {
        format!("{PRIVATE}/journal-{self}.jsonl")
    }

    /// Where a stub that points to this journal is written, before it is renamed over the first.
    pub fn staged_stub(self, nonce: u64) -> String {
        format!("{PRIVATE}/stub-{}.{nonce:016x}.tmp", self.number)
    }

    /// The slot for the commit at `position`. Each `fallback` is used only when the one before holds rubbish.
    pub fn slot(self, position: u64, fallback: u32) -> String {
        match fallback {
            0 => format!("{SLOTS}/{}-{position}", self.number),
            _ => format!("{SLOTS}/{}-{position}.{fallback}", self.number),
        }
    }

    /// Where a writer puts its commits, before it links them to slots.
    pub fn candidate(self, nonce: u64) -> String {
        format!("{SLOTS}/{}-{nonce:016x}.tmp", self.number)
    }

    pub fn side_file(self, nonce: u128) -> String {
        format!("{}-{nonce:032x}.json", self.number)
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.number)?;
        self.nonce.map_or(Ok(()), |nonce| write!(f, ".{nonce:016x}"))
    }
}

impl From<Generation> for String {
    fn from(generation: Generation) -> Self {
        generation.to_string()
    }
}

impl TryFrom<String> for Generation {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not the name of a journal")
    }
}

pub fn is_temporary(name: &str) -> bool {
    name.ends_with(".tmp")
}

/// The number of the journal that a slot, candidate or side file belongs to.
pub fn journal_number(name: &str) -> u64 {
    name.split_once('-').and_then(|(number, _)| number.parse().ok()).unwrap_or(Generation::FIRST.number)
}

/// The number of the journal that a staged stub points to.
pub fn stub_number(name: &str) -> Option<u64> {
    name.strip_prefix("stub-")?.split_once('.')?.0.parse().ok()
}

/// The position that a slot is for.
pub fn slot_position(name: &str) -> Option<u64> {
    name.split_once('-').filter(|_| !is_temporary(name))?.1.split('.').next()?.parse().ok()
}

/// A run of the index, and the stretch of a journal that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunName {
    pub generation: Generation,
    pub from: u64,
    pub to: u64,
}

impl RunName {
    /// Also for one that is still being written.
    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split('-');
        let generation = Generation::parse(parts.next()?)?;
        Some(Self { generation, from: parts.next()?.parse().ok()?, to: parts.next()?.parse().ok()? })
    }

    pub fn path(self) -> String {
        format!("{INDEX}/{}-{}-{}", self.generation, self.from, self.to)
    }

    pub fn temporary(self, nonce: u64) -> String {
        format!("{}-{nonce:016x}.tmp", self.path())
    }
}

/// Where the file at `path` is kept once it is displaced.
pub fn quarantined(path: &str, nonce: u64) -> String {
    format!("{QUARANTINE}/{}.{nonce:016x}", path.rsplit('/').next().unwrap_or(path))
}

/// Whether a file of this name in the store's folder is taken for a task file.
pub fn is_task_file(name: &str) -> bool {
    name.ends_with(".json") && !name.starts_with('.')
}

/// The task whose file has this name.
pub fn task_of(name: &str) -> Option<TaskId> {
    TaskId::new(name.strip_suffix(".json")?).ok()
}

pub fn task_file(id: &TaskId) -> String {
    format!("{id}.json")
}

/// Where a file that was there before the journal is kept.
pub fn original(name: &str) -> String {
    format!("{ORIGINALS}/{name}")
}

const STAGED_FILE: &str = ".tmp";
const BIN: &str = ".bin";

/// Where a task file is written before it is renamed into place; or, for its removal, the folder that it goes into.
pub fn staged(id: &TaskId, sequence: u64, nonce: u64, is_removal: bool) -> String {
    format!("{STAGING}/{id}.{sequence}.{nonce:016x}{}", if is_removal { BIN } else { STAGED_FILE })
}

/// The id and sequence number in the name of a staged file or bin.
pub fn staged_version(name: &str) -> Option<(TaskId, u64)> {
    let mut parts = name.strip_suffix(STAGED_FILE).or(name.strip_suffix(BIN))?.rsplitn(3, '.').skip(1);
    let sequence = parts.next()?.parse().ok()?;
    Some((TaskId::new(parts.next()?).ok()?, sequence))
}

pub fn is_bin(path: &str) -> bool {
    path.ends_with(BIN)
}

/// The task file that was moved into `bin`.
pub fn binned(bin: &str) -> String {
    format!("{bin}/removed")
}
