//! The log, told as events.

use std::collections::VecDeque;

use serde_json::Value;
use taskstore_rules::reply::{Event, History};
use taskstore_rules::view::Graph;
use taskstore_rules::{Error, Result, TaskId, request};

use crate::engine::tolerating_damage;
use crate::log::{Log, Mark};

#[derive(Default)]
pub struct Historian {
    /// Where the last reading ended, so that following the log does not read it from the start each time.
    bookmark: Mark,
}

impl Historian {
    /// The events up to `head` that `query` asks for.
    pub fn read(&mut self, log: &mut impl Log, query: &request::Log, tasks: &dyn Graph, head: Mark) -> Result<History> {
        let id = query.id.as_deref().map(TaskId::lookup).transpose()?;
        let after = query.after.unwrap_or(0);
        let limit = query.limit.map_or(usize::MAX, |limit| limit as usize);
        let from = [head, self.bookmark].into_iter().find(|mark| mark.sequence <= after).unwrap_or_default();
        let (mut events, mut total) = (VecDeque::new(), 0);
        tolerating_damage(log.read_from(from, &mut |Mark { sequence, .. }, commit| {
            if sequence <= after || sequence > head.sequence {
                return;
            }
            for entry in commit.changes.into_iter().filter(|entry| id.as_ref().is_none_or(|id| entry.id == *id)) {
                let Ok(Value::Object(changes)) = serde_json::to_value(&entry.set) else {
                    unreachable!("a patch is a JSON object")
                };
                let (agent, operation) = (commit.agent.clone(), commit.operation.clone());
                events.push_back(Event { sequence, at: commit.at, agent, operation, id: entry.id, changes });
                total += 1;
                if events.len() > limit {
                    events.pop_front();
                }
            }
        }))?;
        self.bookmark = head;
        // A deleted task still has a history.
        match id {
            Some(id) if total == 0 && query.after.is_none() && tasks.get(&id).is_none() => Err(Error::not_found(&id)),
            _ => Ok(History { events: events.into(), total, sequence: head.sequence }),
        }
    }
}
