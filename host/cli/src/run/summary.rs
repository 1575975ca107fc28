//! How a run has left the tasks that it was asked to run.

use serde::Serialize;
use taskstore::{State, Task, TaskId};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// By this run.
    completed: Vec<TaskId>,
    in_review: Vec<TaskId>,
    /// Held by other agents.
    running: Vec<TaskId>,
    /// Or out of attempts.
    failed: Vec<TaskId>,
    paused: Vec<TaskId>,
    /// They wait for a task that nobody is working on.
    stranded: Vec<TaskId>,
    /// They could start, but were given back, or the run was cut short.
    not_run: Vec<TaskId>,
    /// Absent if no worker was started.
    logs: Option<String>,
}

impl Summary {
    pub fn new(completed: Vec<TaskId>, unfinished: Vec<Task>, logs: Option<String>) -> Self {
        let mut summary = Self { completed, logs, ..Self::default() };
        for task in unfinished {
            let list = match task.state {
                State::InReview => &mut summary.in_review,
                State::Running => &mut summary.running,
                State::Failed => &mut summary.failed,
                State::Reclaimable if task.is_exhausted() => &mut summary.failed,
                State::Paused => &mut summary.paused,
                _ if task.waiting_on.is_empty() => &mut summary.not_run,
                _ => &mut summary.stranded,
            };
            list.push(task.stored.id);
        }
        summary
    }

    pub fn is_success(&self) -> bool {
        [&self.failed, &self.paused, &self.stranded, &self.not_run].iter().all(|list| list.is_empty())
    }

    pub fn lines(&self) -> Vec<String> {
        const SHOWN: usize = 20;
        let (done, failed, stranded) = (self.completed.len(), self.failed.len(), self.stranded.len());
        let lists = [
            ("In review", &self.in_review),
            ("Held by others", &self.running),
            ("Failed", &self.failed),
            ("Paused", &self.paused),
            ("Stranded", &self.stranded),
            ("Not run", &self.not_run),
        ];
        let named = lists.into_iter().filter(|(_, ids)| !ids.is_empty());
        let named = named.map(|(title, ids)| format!("{title}: {}", taskstore_commands::some_of(ids, SHOWN)));
        let headline = format!("{done} completed, {failed} failed, {stranded} stranded.");
        [headline].into_iter().chain(named).chain(self.logs.iter().map(|logs| format!("Logs: {logs}"))).collect()
    }
}
