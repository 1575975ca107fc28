//! The log, told as events.

use std::collections::VecDeque;

use foldhash::HashSet;
use serde_json::Value;
use taskstore_rules::reply::{Event, History};
use taskstore_rules::view::Graph;
use taskstore_rules::{Error, Result, TaskId, request};

use crate::commit::{Commit, Entry};
use crate::engine::tolerating_damage;
use crate::log::{Log, Mark};

/// Tells events from what would only drown them.
#[derive(Clone, Default)]
pub struct Sieve {
    /// The tasks whose latest event is a renewal.
    renewed: HashSet<TaskId>,
}

impl Sieve {
    /// Not so for snapshots, hosts' heartbeats, and each renewal that follows another of the same task.
    pub fn tells(&mut self, commit: &Commit, entry: &Entry) -> bool {
        if commit.snapshot.is_some() || commit.operation == "keep_alive" {
            false
        } else if commit.is_heartbeat() {
            self.renewed.insert(entry.id.clone())
        } else {
            self.renewed.remove(&entry.id);
            true
        }
    }

    pub fn sift(&mut self, commit: &mut Commit) {
        let mut changes = std::mem::take(&mut commit.changes);
        changes.retain(|entry| self.tells(commit, entry));
        commit.changes = changes;
    }
}

#[derive(Default)]
pub struct Historian {
    /// Where the last reading ended, so that following the log does not read it from the start each time.
    bookmark: (Mark, Sieve),
    /// What cut a reading short.
    pub damage: Option<Error>,
}

impl Historian {
    /// The events up to `head` that `query` asks for.
    pub fn read(&mut self, log: &mut impl Log, query: &request::Log, tasks: &dyn Graph, head: Mark) -> Result<History> {
        let id = query.id.as_deref().map(TaskId::lookup).transpose()?;
        let after = query.after.unwrap_or(0);
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
        let starts = [self.bookmark.clone(), (head, Sieve::default())].into_iter().filter(|it| it.0.sequence <= after);
        let (from, mut sieve) = starts.rev().max_by_key(|(mark, _)| mark.sequence).unwrap_or_default();
        let (mut told, mut total) = (VecDeque::new(), 0);
        self.damage =
            tolerating_damage(log.read_events(from, after, id.as_ref(), &mut |Mark { sequence, .. }, mut commit| {
                if sequence > head.sequence {
                    return;
                }
                sieve.sift(&mut commit);
                for entry in commit.changes {
                    if sequence > after && id.as_ref().is_none_or(|id| entry.id == *id) {
                        let (agent, operation) = (commit.agent.clone(), commit.operation.clone());
                        let changes = serde_json::Map::new();
                        told.push_back((
                            Event { sequence, at: commit.at, agent, operation, id: entry.id, changes },
                            entry.set,
                        ));
                        total += 1;
                        told.drain(..told.len().saturating_sub(limit));
                    }
                }
            }))?;
        self.bookmark = (head, sieve);
        let events = told.into_iter().map(|(event, patch)| match serde_json::to_value(&patch) {
            Ok(Value::Object(changes)) => Event { changes, ..event },
            _ => unreachable!("a patch is a JSON object"),
        });
        // A deleted task still has a history.
        match id {
            Some(id) if total == 0 && query.after.is_none() && tasks.get(&id).is_none() => Err(Error::not_found(&id)),
            _ => Ok(History { events: events.collect(), total, sequence: head.sequence }),
        }
    }
}
