//! Why and log.

use itertools::Itertools;
use taskstore_rules::reply::{Explanation, History, Wait};

use super::task::SUBJECT_CHARS;
use super::{BOLD, DIM, PLAIN, Text, line_of, style_of};

/// A long chain would otherwise print a triangle of spaces.
const DEEPEST_INDENT: u32 = 20;
const MOST_CAUSES: usize = 200;
const MOST_REMEDIES: usize = 10;

impl Text {
    pub(super) fn explanation(&mut self, explanation: &Explanation) {
        self.outcome_of(&explanation.task);
        for cause in explanation.causes.iter().take(MOST_CAUSES) {
            let indent = 2 * cause.depth.min(DEEPEST_INDENT) as usize;
            let link = match cause.wait {
                Wait::Blocker => "waits for",
                Wait::InheritedBlocker => "waits, through an ancestor, for",
                Wait::Ancestor => "waits for its ancestor",
                Wait::Child => "waits for its subtask",
            };
            self.push(DIM, format_args!("{:indent$}{link} ", "")).push(BOLD, &cause.id).push(PLAIN, "  ");
            match (cause.state, &cause.subject) {
                _ if cause.repeated => self.push(DIM, "(see above)"),
                (Some(state), Some(subject)) => {
                    self.push(style_of(state), state).push(PLAIN, format_args!("  {}", line_of(subject, SUBJECT_CHARS)))
                }
                _ => self.push(PLAIN, "missing"),
            }
            .end_line();
        }
        match explanation.causes.len() {
            0 => self.paragraph("It waits for no other task."),
            causes if causes > MOST_CAUSES => {
                self.paragraph(format_args!("{} more lines are in the output of --json.", causes - MOST_CAUSES));
            }
            _ => {}
        }
        if !explanation.remedies.is_empty() {
            self.heading("To move it on");
            explanation.remedies.iter().take(MOST_REMEDIES).for_each(|it| self.paragraph(format_args!("  {it}")));
            self.more(explanation.remedies.len().saturating_sub(MOST_REMEDIES) as u64);
        }
    }

    pub(super) fn history(&mut self, history: &History) {
        const IMPLIED: [&str; 4] = ["createdAt", "createdBy", "updatedAt", "version"];
        let id_width = history.events.iter().map(|event| event.id.len()).max().unwrap_or(0);
        let operation_width = history.events.iter().map(|event| event.operation.len()).max().unwrap_or(0);
        for event in &history.events {
            let changes =
                event.changes.iter().filter(|(field, value)| !value.is_null() && !IMPLIED.contains(&&***field));
            let changes = changes.map(|(field, value)| format!("{field}={value}")).join(" ");
            self.push(DIM, format_args!("{}  ", event.at)).push(BOLD, format_args!("{:id_width$}  ", event.id));
            self.push(PLAIN, format_args!("{:operation_width$}  by {}  ", event.operation, event.agent));
            self.push(DIM, changes).end_line();
        }
        match history.events.len() as u64 {
            0 if history.total == 0 => self.paragraph("No events."),
            shown if shown < history.total => self.paragraph(format_args!("The latest {shown} of {}.", history.total)),
            _ => {}
        }
    }
}
