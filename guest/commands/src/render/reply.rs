//! What each operation says.

use itertools::Itertools;
use taskstore_rules::reply::{Handover, ImportReport, Outcome, Planned, Resumed, TaskList, Updated};
use taskstore_rules::{Reply, Status, Task, TaskId};

use super::task::{SUBJECT_CHARS, note, place};
use super::{BOLD, DIM, PLAIN, Text, line_of, some_of, style_of};

const DRY_RUN: &str = "Dry run, nothing changed. Would be: ";

impl Text {
    /// `program` is the start of another command by the same agent on the same store.
    pub fn reply(&mut self, reply: &Reply, program: &[String]) {
        match reply {
            Reply::Create(it)
            | Reply::Edit(it)
            | Reply::Checkpoint(it)
            | Reply::Renew(it)
            | Reply::Release(it)
            | Reply::Reject(it)
            | Reply::Fail(it)
            | Reply::Retry(it)
            | Reply::Pause(it)
            | Reply::Unpause(it) => {
                self.outcome_of(&it.task);
                it.message.iter().for_each(|message| self.paragraph(message));
            }
            Reply::Complete(it) | Reply::Approve(it) => {
                self.outcome_of(&it.task);
                if it.task.status == Status::InReview {
                    self.paragraph("Another agent must approve it before its dependents can start.");
                }
                self.ids("Now ready", &it.unblocked);
            }
            Reply::Cancel(it) => {
                self.outcome_of(&it.task);
                self.ids("Stranded, since they wait for it", &it.stranded);
                self.ids("Now ready", &it.unblocked);
            }
            Reply::Reopen(it) => {
                self.outcome_of(&it.task);
                self.ids("Already started, although they depend on it", &it.started);
            }
            Reply::Delete(it) => self.paragraph(format_args!("Deleted {}.", it.task.id)),
            Reply::Show(it) => self.details(&it.task),
            Reply::Plan(it) => self.planned(it),
            Reply::Import(it) => self.imported(it),
            Reply::Export(it) => self.paragraph(format_args!("{} tasks.", it.tasks.len())),
            Reply::Doctor(it) => self.diagnosis(it),
            Reply::Prune(it) => self.pruned(it),
            Reply::Claim(it) => self.handover(&it.task, &it.handover, program),
            Reply::Resume(it) => self.resumed(it, program),
            Reply::KeepAlive(it) => self.ids("Held", &it.leases.iter().map(|lease| lease.id.clone()).collect_vec()),
            Reply::List(it) => self.page(it, "No tasks match."),
            Reply::Ready(it) => self.page(it, "No task is ready."),
            Reply::Why(it) => self.explanation(it),
            Reply::Status(it) => self.status(it, None),
            Reply::Forecast(it) => self.longest_chain(it),
            Reply::Graph(it) => self.tree(it),
            Reply::Log(it) => self.history(it),
        }
    }

    pub(super) fn outcome_of(&mut self, task: &Task) {
        self.push(BOLD, &task.id).push(PLAIN, "  ").push(style_of(task.state), task.state);
        self.push(PLAIN, format_args!("  {}", line_of(&task.subject, SUBJECT_CHARS)));
        if let Some(note) = note(task).filter(|_| task.waiting_on.is_empty()) {
            self.push(DIM, format_args!("  ({})", line_of(&note, SUBJECT_CHARS)));
        }
        self.end_line();
    }

    fn ids(&mut self, label: &str, ids: &[TaskId]) {
        if !ids.is_empty() {
            self.paragraph(format_args!("{label}: {}", some_of(ids, 20)));
        }
    }

    fn page(&mut self, list: &TaskList, if_none: &str) {
        self.table(&list.tasks);
        let (shown, total) = (list.tasks.len(), list.total);
        match &list.cursor {
            Some(cursor) => {
                self.push(DIM, format_args!("{shown} of {total}. Read on with --cursor {cursor}")).end_line()
            }
            None if total == 0 => self.paragraph(if_none),
            None if shown == 0 => self.paragraph(format_args!("0 of {total}.")),
            None => {}
        }
    }

    fn planned(&mut self, plan: &Planned) {
        let (created, updated, unchanged) = (plan.created.len(), plan.updated.len(), plan.unchanged.len());
        let trial = if plan.dry_run { DRY_RUN } else { "" };
        self.paragraph(format_args!("{trial}{created} created, {updated} updated, {unchanged} unchanged."));
        self.field("created", some_of(&plan.created, if plan.dry_run { usize::MAX } else { 20 }));
        self.updated(&plan.updated);
        self.field("keys", plan.keys.iter().map(|(key, id)| format!("{} = {id}", line_of(key, usize::MAX))).join("\n"));
    }

    fn imported(&mut self, report: &ImportReport) {
        const SHOWN: usize = 5;
        let ImportReport { total, created, unchanged, kept, skipped, .. } = report;
        let trial = if report.dry_run { DRY_RUN } else { "" };
        self.paragraph(format_args!(
            "{trial}{total} tasks: {created} created, {} updated, {unchanged} unchanged, {kept} kept as they were. \
             Other records: {skipped}.",
            report.updated.len()
        ));
        self.updated(&report.updated);
        for kind in report.problems.iter().map(|problem| problem.kind.to_string()).unique() {
            let problems = report.problems.iter().filter(|problem| problem.kind.to_string() == kind).collect_vec();
            self.heading(&kind);
            problems.iter().take(SHOWN).for_each(|problem| self.paragraph(format_args!("  {}", problem.message)));
            if problems.len() > SHOWN {
                self.push(DIM, format_args!("  and {} more; --json has all", problems.len() - SHOWN)).end_line();
            }
        }
    }

    fn updated(&mut self, tasks: &[Updated]) {
        self.field("updated", tasks.iter().map(|it| format!("{}: {}", it.id, it.fields.join(", "))).join("\n"));
    }

    fn resumed(&mut self, resumed: &Resumed, program: &[String]) {
        if let Some(task) = &resumed.task {
            self.handover(task, &resumed.handover, program);
        }
        if resumed.held.len() > usize::from(resumed.task.is_some()) {
            self.heading("All that you hold");
            self.table(&resumed.held);
        }
        if !resumed.held_elsewhere.is_empty() {
            self.heading("Held in your name under another token");
        }
        for lease in &resumed.held_elsewhere {
            self.paragraph(format_args!("{}, until {}", lease.id, lease.lease_expires_at));
        }
        resumed.message.iter().for_each(|message| self.paragraph(message));
    }

    fn handover(&mut self, task: &Task, handover: &Handover, program: &[String]) {
        self.details(task);
        if let Some(owner) = &handover.previous_owner {
            self.field("held before", format_args!("by {owner}"));
            self.field("", place(handover.previous_origin.as_ref()));
        }
        self.outcomes("What its blockers left", &handover.blockers);
        self.outcomes("What its subtasks left", &handover.children);
        if let Some(token) = &handover.token {
            let words = program.iter().map(String::as_str).chain(["--token", token]);
            let start = shlex::try_join(words).unwrap_or_default();
            self.heading(format_args!("Your token, shown only now: {token}"));
            self.paragraph(format_args!("  {start} checkpoint {} 'what is done, and what comes next'", task.id));
            self.paragraph(format_args!("  {start} complete {} --result 'what came of it'", task.id));
        }
    }

    fn outcomes(&mut self, title: &str, outcomes: &[Outcome]) {
        if !outcomes.is_empty() {
            self.heading(title);
        }
        for outcome in outcomes {
            self.push(BOLD, &outcome.id).paragraph(format_args!("  {}", line_of(&outcome.subject, SUBJECT_CHARS)));
            self.field("result", outcome.result.as_deref().unwrap_or_default());
            self.field("artifacts", outcome.artifacts.join("\n"));
            self.field("origin", place(outcome.origin.as_ref()));
        }
    }
}
