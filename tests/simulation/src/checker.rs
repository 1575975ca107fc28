//! Holds the true history, and panics at the first thing that a process does or says against it.

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde_json::{Value, json};
use taskstore_rules::{ErrorCode, Reply, Request, Result};

use crate::disk::Disk;
use crate::model::{Model, items};
use crate::observer::Observer;

/// One request, from when it is sent.
#[derive(Default)]
struct Call {
    /// How many commits there were then.
    start: usize,
    commit: Option<usize>,
    is_refused: bool,
}

#[derive(Default)]
pub struct Checker {
    observer: Observer,
    /// Each commit's line, and the tasks after it.
    history: Vec<(Value, Model)>,
    empty: Model,
    calls: Vec<Call>,
    /// The call that wrote each nonce.
    authors: HashMap<String, usize>,
    /// How many commits someone has been told are safe.
    acknowledged: usize,
    /// The commit that each task's file has shown since the last power cut.
    published: BTreeMap<String, usize>,
    has_pruned: bool,
}

impl Checker {
    pub fn commits(&self) -> usize {
        self.history.len()
    }

    fn at(&self, sequence: usize) -> &Model {
        sequence.checked_sub(1).map_or(&self.empty, |index| &self.history[index].1)
    }

    pub fn tasks(&self) -> &Model {
        self.at(self.commits())
    }

    pub fn begin(&mut self, request: &Request) -> usize {
        self.has_pruned |= matches!(request, Request::Prune(_));
        self.calls.push(Call { start: self.commits(), ..Call::default() });
        self.calls.len() - 1
    }

    pub fn note_candidate(&mut self, call: usize, line: &[u8]) {
        self.authors.insert(String::from_utf8_lossy(&line[10..42]).into_owned(), call);
    }

    /// Takes in each commit that has become whole.
    pub fn observe(&mut self, disk: &Disk) {
        while let Some(line) = self.observer.next(disk) {
            let sequence = self.commits() + 1;
            assert_eq!(line["sequence"], sequence, "a commit is out of sequence");
            if line["commit"]["operation"] != "adopt" {
                let call = &mut self.calls[self.authors[line["nonce"].as_str().expect("a line has a nonce")]];
                assert!(!call.is_refused, "a refused request is committed: {line}");
                assert!(call.commit.replace(sequence).is_none(), "a request is committed twice: {line}");
            }
            let after = self.tasks().after(&line["commit"]);
            self.history.push((line, after));
        }
        assert_eq!(self.observer.sequence, self.commits(), "a new journal does not end where the old one did");
    }

    /// `may_fail` says whether any fault was injected that the call could have met.
    pub fn end(&mut self, call: usize, request: &Request, outcome: &Result<Reply>, may_fail: bool) {
        let Call { start, commit, .. } = self.calls[call];
        let reply = match outcome {
            Ok(reply) => json!(reply),
            Err(error) => {
                assert_ne!(error.code, ErrorCode::Corrupt, "a false alarm: {error}");
                assert!(may_fail || !error.code.is_store_fault(), "a process is held up: {error}");
                self.calls[call].is_refused = error.details.may_have_been_made != Some(true);
                return assert!(!self.calls[call].is_refused || commit.is_none(), "a committed request is refused");
            }
        };
        let moments = match (commit, request) {
            (Some(sequence), Request::Delete(_)) => start..=sequence - 1,
            (Some(sequence), _) => sequence..=sequence,
            (None, _) => start..=self.commits(),
        };
        let mut moments = moments.map(|sequence| self.at(sequence));
        // Until the first commit, answers come from the task files that were there before.
        if start > 0 || commit.is_some() {
            let is_true = match request {
                Request::List(_) => moments.any(|tasks| tasks.is(&reply)),
                Request::Log(_) => self.is_history(&reply),
                Request::Doctor(_) => items(&reply["lost"]).count() == 0,
                Request::Delete(_) => commit.is_some() && moments.any(|tasks| tasks.has(&reply["task"])),
                Request::Plan(_) => commit.is_some() == (items(&reply["created"]).count() > 0),
                Request::Prune(_) => commit.is_some() == (items(&reply["removed"]).count() > 0),
                // A decision outlives commits to tasks that it did not read.
                _ => reply.get("task").is_none_or(|task| moments.any(|tasks| tasks.has(task))),
            };
            assert!(is_true, "{request:?} gets an answer that was never true: {reply}");
        }
        if request.writes() && !matches!(request, Request::Doctor(_)) {
            self.acknowledged = self.acknowledged.max(commit.unwrap_or(start));
        }
    }

    /// Whether the log tells only what happened, in order, and unless it was pruned all but the heartbeats.
    fn is_history(&self, log: &Value) -> bool {
        let lines = self.history.iter().take(log["sequence"].as_u64().unwrap_or_default() as usize).map(|it| &it.0);
        let mut told = items(&log["events"]).peekable();
        for (line, entry) in lines.flat_map(|line| items(&line["commit"]["changes"]).map(move |entry| (line, entry))) {
            let is_it = |event: &&Value| {
                let changes = entry.get("set").cloned().unwrap_or(json!({}));
                (&event["sequence"], &event["id"], &event["changes"]) == (&line["sequence"], &entry["id"], &changes)
            };
            let is_heartbeat = ["renew", "keep_alive"].iter().any(|name| line["commit"]["operation"] == *name);
            if told.next_if(is_it).is_none() && !is_heartbeat && !self.has_pruned {
                return false;
            }
        }
        told.next().is_none()
    }

    /// Returns the commit that the file shows, if it is whole and the store wrote it.
    fn check_file(&self, disk: &Disk, name: &str) -> Option<usize> {
        let file: Value = serde_json::from_slice(&disk.read(name)?).ok()?;
        let sequence = file["sequence"].as_u64()? as usize;
        assert!(sequence <= self.commits() && self.at(sequence).has(&file), "{name} shows what is not in the journal");
        Some(sequence)
    }

    pub fn note_published(&mut self, disk: &Disk, name: &str) {
        let sequence = self.check_file(disk, name).expect("a task file is whole");
        assert!(self.published.insert(name.to_owned(), sequence) <= Some(sequence), "{name} goes backwards");
    }

    /// Forgets the commits that a power cut has taken. None may have been acknowledged.
    pub fn note_power_cut(&mut self, disk: &Disk) {
        self.observer = Observer::default();
        let mut ahead = self.observer.clone();
        while let Some(line) = ahead.next(disk) {
            // Parts of two lines can add up to the older one, whose caller never got an answer.
            if self.history.get(ahead.sequence - 1).is_none_or(|(known, _)| known["commit"] != line["commit"]) {
                ahead = self.observer.clone();
                break;
            }
            self.observer = ahead.clone();
        }
        self.observer = ahead;
        let kept = self.observer.sequence;
        assert!(kept >= self.acknowledged, "of {} acknowledged commits, a power cut keeps {kept}", self.acknowledged);
        self.history.truncate(kept);
        self.calls.iter_mut().for_each(|call| _ = call.commit.take_if(|sequence| *sequence > kept));
        self.published.clear();
        self.observe(disk);
        task_files(disk).iter().for_each(|name| _ = self.check_file(disk, name));
    }

    pub fn check_journal_is_whole(&self) {
        assert!(self.observer.is_at_end(), "rubbish follows the last commit");
    }

    pub fn check_files_are_current(&self, disk: &Disk) {
        let names = task_files(disk);
        assert_eq!(names, self.tasks().tasks.keys().map(|id| format!("{id}.json")).collect::<Vec<_>>(), "task files");
        for name in names {
            let file = serde_json::from_slice(&disk.read(&name).expect("it is listed")).unwrap_or_default();
            assert!(self.tasks().has(&file), "{name} is left out of date");
        }
    }
}

fn task_files(disk: &Disk) -> Vec<String> {
    let mut names = disk.list(".").expect("the folder is there");
    names.retain(|name| name.ends_with(".json"));
    names.sort_unstable();
    names
}
