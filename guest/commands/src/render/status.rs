//! The store at a glance.

use itertools::Itertools;
use taskstore_rules::reply::{Outlook, Summary, TaskList};
use taskstore_rules::{State, Task, tally};

use super::task::note;
use super::{DIM, PLAIN, Text, style_of};

const BAR_CELLS: u64 = 20;
const ENDS_OF_A_CHAIN: usize = 4;

impl Text {
    pub fn status(&mut self, summary: &Summary, outlook: Option<&Outlook>) {
        summary.store.iter().for_each(|store| self.paragraph(format_args!("Store: {store}")));
        if summary.total == 0 {
            return self.paragraph("No tasks.");
        }
        self.paragraph(format_args!("Tasks: {} ({})", summary.total, tally(&summary.counts)));
        let (done, wanted) = (summary.counts[&State::Completed], summary.total - summary.counts[&State::Cancelled]);
        if let Some(filled) = (BAR_CELLS * done).checked_div(wanted) {
            self.push(PLAIN, "Done:  ").push(style_of(State::Ready), "█".repeat(filled as usize));
            self.push(DIM, "░".repeat((BAR_CELLS - filled) as usize)).paragraph(format_args!(" {done} of {wanted}"));
        }
        self.section("Needs a person", &summary.needs_person, 20, note);
        outlook.inspect(|it| self.section("Stranded behind a cancelled or missing task", &it.stranded, 20, note));
        self.section("In progress", &summary.in_progress, 20, |task| {
            let held = outlook.and_then(|it| Some(summary.now.millis_since(*it.held_since.get(&task.id)?)));
            let held = task.owner.as_ref().zip(held).filter(|_| task.state == State::Running);
            held.map(|(owner, millis)| format!("{owner}, for {}", duration(millis / 1_000))).or_else(|| note(task))
        });
        self.section("Ready", &summary.ready, 5, note);
        outlook.inspect(|outlook| self.longest_chain(outlook));
    }

    fn section(&mut self, title: &str, list: &TaskList, most: usize, note: impl Fn(&Task) -> Option<String>) {
        let shown = &list.tasks[..list.tasks.len().min(most)];
        if !shown.is_empty() {
            self.heading(title);
            self.table_noting(shown, note);
        }
        self.more(list.total - shown.len() as u64);
    }

    pub(super) fn longest_chain(&mut self, Outlook { longest_chain: chain, .. }: &Outlook) {
        if chain.len() > 1 {
            self.heading(format_args!("Longest chain left: {} tasks", chain.len()));
            let is_shown = |index: usize| index < ENDS_OF_A_CHAIN || index + ENDS_OF_A_CHAIN >= chain.len();
            let links = chain.iter().enumerate().map(|(index, id)| if is_shown(index) { id.as_str() } else { "…" });
            self.paragraph(links.dedup().join(" → "));
        }
    }
}

fn duration(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{} s", seconds.max(0)),
        60..3_600 => format!("{} min", seconds / 60),
        _ => format!("{} h {} min", seconds / 3_600, seconds / 60 % 60),
    }
}
