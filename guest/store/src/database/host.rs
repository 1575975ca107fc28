//! The `log` interface of `wit/database.wit`, which documents it.
#![expect(missing_docs, reason = "see the WIT")]

pub enum Fault {
    Lost(String),
    Failed(String),
}

#[derive(Clone, Copy)]
pub enum Purpose {
    Read,
    Write,
    WriteMany,
}

pub struct Head {
    pub sequence: u64,
    pub nonce: u64,
    pub summary: Option<String>,
    pub now: u64,
}

pub struct Row {
    pub id: String,
    pub task: String,
    pub custody: String,
    pub shelf: String,
    pub priority: u8,
    pub place: u64,
}

pub struct Link {
    pub target: String,
    pub relation: u8,
    pub place: u64,
    pub member: String,
}

#[derive(Default)]
pub struct Found {
    pub rows: Vec<Row>,
    pub links: Vec<Link>,
}

pub struct Event {
    pub sequence: u64,
    pub part: u32,
    pub at: u64,
    pub agent: String,
    pub operation: String,
    pub task: String,
    pub deletes: bool,
    pub entry: String,
}

#[derive(Default)]
pub struct Commit {
    pub nonce: u64,
    pub summary: String,
    pub events: Vec<Event>,
    pub rows: Vec<Row>,
    pub removed_rows: Vec<String>,
    pub links: Vec<Link>,
    pub removed_links: Vec<Link>,
    pub deleted: Vec<Vec<u8>>,
}

pub trait Host {
    fn begin(&self, purpose: Purpose) -> Result<Head, Fault>;
    fn tasks(&self, ids: &[String], links: u32) -> Result<Found, Fault>;
    fn shelf(&self, shelf: &str, priority: u8, start: u64, limit: u32, links: u32) -> Result<Found, Fault>;
    fn links(&self, target: &str, relation: u8, start: u64, limit: u32) -> Result<Vec<Link>, Fault>;
    fn was_deleted(&self, digest: &[u8]) -> Result<bool, Fault>;
    fn events(&self, task: Option<&str>, sequence: u64, part: u32, limit: u32) -> Result<Vec<Event>, Fault>;
    fn append(&self, commit: Commit) -> Result<(), Fault>;
    fn erase(&self, cutoff: u64, tasks: &[String]) -> Result<u64, Fault>;
    fn end(&self) -> Result<(), Fault>;
}
