//! One task in full, and many as a table.

use std::fmt::Display;

use itertools::Itertools;
use taskstore_rules::{Origin, State, Task};

use super::{BOLD, DIM, PLAIN, Text, line_of, some_of, style_of};

const LABEL_WIDTH: usize = 13;
pub(super) const SUBJECT_CHARS: usize = 100;

impl Text {
    pub(super) fn headline(&mut self, task: &Task) {
        self.push(BOLD, &task.id).push(PLAIN, "  ").push(style_of(task.state), task.state).push(PLAIN, "  ");
        self.paragraph(&task.subject);
    }

    /// A labelled value, if there is one, with its further lines indented under the first.
    pub(super) fn field(&mut self, label: &str, value: impl Display) {
        for (index, line) in value.to_string().lines().enumerate() {
            self.push(DIM, format_args!("  {:LABEL_WIDTH$}", if index == 0 { label } else { "" })).paragraph(line);
        }
    }

    pub(super) fn details(&mut self, task: &Task) {
        fn or_blank(value: Option<impl Display>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        self.headline(task);
        self.field("description", or_blank(task.description.as_ref()));
        self.field("priority", task.priority);
        self.field("labels", task.labels.join(", "));
        self.field("parent", or_blank(task.parent.as_ref()));
        self.field("blocked by", task.blocked_by.iter().format(", "));
        self.field("waiting on", task.waiting_on.iter().format(", "));
        self.field("blocks", task.blocks.iter().flatten().format(", "));
        self.field("review", if task.review { "required" } else { "" });
        self.field("owner", or_blank(task.owner.as_ref()));
        self.field("lease ends", or_blank(task.lease_expires_at));
        self.field("not before", or_blank(task.not_before));
        self.field("failures", or_blank((task.failures > 0).then(|| attempts(task))));
        self.field("reason", or_blank(task.reason.as_ref()));
        self.field("answer", or_blank(task.answer.as_ref()));
        self.field("checkpoint", or_blank(task.checkpoint.as_ref()));
        self.field("artifacts", task.artifacts.join("\n"));
        self.field("result", or_blank(task.result.as_ref()));
        self.field("evidence", task.evidence.join("\n"));
        self.field("error", or_blank(task.error.as_ref()));
        self.field("origin", place(task.origin.as_ref()));
        self.field("extra", or_blank(task.extra.as_ref()));
        self.field("created", format_args!("{} by {}", task.created_at, task.created_by));
        self.field("completed by", or_blank(task.completed_by.as_ref()));
        self.field("verified by", or_blank(task.verified_by.as_ref()));
        self.field("version", format_args!("{}, of {}", task.version, task.updated_at));
    }

    /// Free text comes last on each line, so that no width of it can break the columns.
    pub(super) fn table(&mut self, tasks: &[Task]) {
        self.table_noting(tasks, note);
    }

    pub(super) fn table_noting(&mut self, tasks: &[Task], note: impl Fn(&Task) -> Option<String>) {
        let id_width = tasks.iter().map(|task| task.id.len()).max().unwrap_or(0);
        let state_width = tasks.iter().map(|task| task.state.to_string().len()).max().unwrap_or(0);
        for task in tasks {
            self.push(BOLD, format_args!("{:id_width$}  ", task.id));
            self.push(style_of(task.state), format_args!("{:state_width$}  ", task.state));
            self.push(DIM, format_args!("P{}  ", task.priority)).push(PLAIN, line_of(&task.subject, SUBJECT_CHARS));
            if let Some(note) = note(task) {
                self.push(DIM, format_args!("  ({})", line_of(&note, SUBJECT_CHARS)));
            }
            self.end_line();
        }
    }
}

/// The one fact that explains a task's state.
pub(super) fn note(task: &Task) -> Option<String> {
    let owner = task.owner.as_deref().unwrap_or("an unknown agent");
    match task.state {
        State::Blocked => Some(format!("waits for {}", some_of(&task.waiting_on, 3))),
        State::Scheduled => task.not_before.map(|start| format!("from {start}")),
        State::Running => task.lease_expires_at.map(|end| format!("{owner}, until {end}")),
        State::Reclaimable if task.is_exhausted() => Some(format!("out of attempts: {}", attempts(task))),
        State::Reclaimable => Some(format!("left by {owner}")),
        State::InReview => task.completed_by.as_ref().map(|agent| format!("handed in by {agent}")),
        State::Paused | State::Cancelled => task.reason.clone(),
        State::Failed => Some(format!("{}: {}", attempts(task), task.error.as_deref().unwrap_or_default())),
        State::Ready | State::Completed => None,
    }
}

fn attempts(task: &Task) -> String {
    format!("{} of {}", task.failures, task.max_attempts)
}

pub(super) fn place(origin: Option<&Origin>) -> String {
    let parts = origin.into_iter().flat_map(|it| [("", &it.workspace), ("branch ", &it.branch), ("run ", &it.run)]);
    parts.filter_map(|(label, part)| Some(format!("{label}{}", part.as_ref()?))).join(", ")
}
