//! Reads the journal straight off the disk, by `docs/format.md` and with none of the store's code.

use std::rc::Rc;

use serde_json::Value;
use xxhash_rust::xxh64::xxh64;

use crate::disk::{Disk, Inode};

#[derive(Clone, Default)]
pub struct Observer {
    journal: Option<Rc<Inode>>,
    position: usize,
    /// The checksum of the line before `position`.
    previous: Option<Vec<u8>>,
    /// The sequence number of the last line.
    pub sequence: usize,
}

fn is_whole(line: &[u8]) -> bool {
    line.len() > 102 && line[56..72] == *format!("{:016x}", xxh64(&line[72..], xxh64(&line[..56], 0))).as_bytes()
}

impl Observer {
    /// The next line that holds a commit, with that read in if it is in a side file.
    pub fn next(&mut self, disk: &Disk) -> Option<Value> {
        loop {
            let journal = self.journal.clone().or_else(|| disk.file(".store/journal-1.jsonl").ok())?;
            let bytes = journal.bytes.borrow();
            let line = bytes.get(self.position..)?.split_inclusive(|byte| *byte == b'\n').next()?;
            if !is_whole(line) || line[86..102] != *self.previous.as_deref().unwrap_or(b"0000000000000000") {
                return None;
            }
            (self.position, self.previous) = (self.position + line.len(), Some(line[56..72].to_vec()));
            journal.committed.set(self.position);
            self.journal = Some(journal.clone());
            let mut line: Value = serde_json::from_slice(line).expect("a whole line is JSON");
            if line["forward"].is_object() {
                self.follow(disk, &line["forward"]);
                continue;
            }
            if let Some(name) = line["sideFile"]["name"].as_str() {
                let bytes = disk.read(&format!(".store/large/{name}")).unwrap_or_default();
                line["commit"] = serde_json::from_slice(&bytes).expect("a commit's side file is there");
            }
            self.sequence = line["sequence"].as_u64().expect("a line has a sequence number") as usize;
            return Some(line);
        }
    }

    pub fn is_at_end(&self) -> bool {
        self.journal.as_ref().is_some_and(|journal| journal.bytes.borrow().len() <= self.position)
    }

    /// Goes on after the lines that a new journal starts with.
    fn follow(&mut self, disk: &Disk, forward: &Value) {
        let name = forward["journal"].as_str().expect("a forward names a journal");
        let journal = disk.file(&format!(".store/journal-{name}.jsonl")).expect("the next journal is there");
        let length = forward["length"].as_u64().expect("a forward has a length") as usize;
        let written = journal.bytes.borrow().get(..length).expect("the next journal is long enough").to_vec();
        let start = [&written, forward["carried"].as_str().unwrap_or_default().as_bytes()].concat();
        let lines: Vec<&[u8]> = start.split_inclusive(|byte| *byte == b'\n').collect();
        assert!(lines.iter().all(|line| is_whole(line)), "the next journal is torn");
        let last = lines.last().expect("the next journal has lines");
        let sequence = serde_json::from_slice::<Value>(last).expect("a whole line is JSON")["sequence"].as_u64();
        journal.committed.set(length);
        let (previous, sequence) = (Some(last[56..72].to_vec()), sequence.unwrap_or_default() as usize);
        *self = Self { journal: Some(journal), position: start.len(), previous, sequence };
    }
}
