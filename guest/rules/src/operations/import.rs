//! Merges tasks from outside into the store, and gives the store's tasks out.

use std::rc::Rc;

use itertools::Itertools;
use strum::VariantArray;

use super::Transaction;
use crate::batch::{Batch, Incoming, clash_error};
use crate::reply::{Exported, ImportReport, Problem, ProblemKind, Updated};
use crate::request::{Import, Side};
use crate::view::{Graph, Shelf};
use crate::{Change, Digest, Record, Result, Role, Status, StoredTask, Timestamp, wait_graph};

/// How a task in the source stands to the one in the store.
enum Verdict {
    Same,
    /// The store has moved on from it.
    Older,
    /// It has moved on from the store's.
    Newer,
    /// Both have moved on, or nothing shows which has.
    Clash,
}

impl Transaction<'_> {
    pub(super) fn import(&mut self, request: &Import, read: &dyn Fn(&Import) -> Result<Batch>) -> Result<ImportReport> {
        self.require_role(Role::Operator, "import tasks")?;
        let Batch { tasks, skipped, problems, .. } = read(request)?;
        let (total, dry_run) = (tasks.len() as u64, request.dry_run);
        let mut report =
            ImportReport { total, created: 0, updated: Vec::new(), unchanged: 0, kept: 0, skipped, dry_run, problems };
        let [mut older, mut held, mut deleted, mut revived, mut clashes]: [Vec<String>; 5] = Default::default();
        for incoming in tasks {
            let id = incoming.task.id.clone();
            let Some(current) = self.draft.get(&id) else {
                let was_deleted = self.draft.committed.was_deleted(&id);
                if was_deleted && request.prefer != Some(Side::Theirs) {
                    deleted.push(id.to_string());
                    continue;
                }
                revived.extend(was_deleted.then(|| id.to_string()));
                let record = Record { order: self.draft.next_order(), ..incoming.into_record(self.now) };
                self.draft.push(Change { id, before: None, after: Some(Rc::new(record)) });
                report.created += 1;
                continue;
            };
            let takes_it = match (judge(&current, &incoming), request.prefer) {
                (Verdict::Same, _) => {
                    report.unchanged += 1;
                    continue;
                }
                (Verdict::Clash, None) => {
                    clashes.push(id.to_string());
                    continue;
                }
                (Verdict::Newer, _) | (Verdict::Clash, Some(Side::Theirs)) => true,
                (Verdict::Older, _) | (Verdict::Clash, Some(Side::Ours)) => false,
                (Verdict::Clash, Some(Side::Newer)) => incoming.task.updated_at > current.task.updated_at,
            };
            if !takes_it {
                older.push(id.to_string());
            } else if current.task.is_held(self.now) && current.custody.holder.is_some() {
                held.push(id.to_string());
            } else {
                report.updated.push(self.take_in(&current, incoming));
            }
        }
        if !clashes.is_empty() {
            let predicate = "differ from the store's, and nothing shows that one version has replaced the other";
            return Err(clash_error(clashes, predicate, "the store's", "the source's"));
        }
        self.require_room()?;
        report.kept = (older.len() + held.len() + deleted.len()) as u64;
        let left = [
            (ProblemKind::Older, older, "stay as the store has them, which is not as the source does"),
            (ProblemKind::Held, held, "are held, so the source's changes wait for an import after their release"),
            (ProblemKind::Deleted, deleted, "were deleted from the store, and come back only if theirs is preferred"),
            (ProblemKind::Deleted, revived, "were deleted from the store, and are back"),
        ];
        report.problems.extend(left.into_iter().filter_map(|(kind, ids, says)| Problem::about_all(kind, ids, says)));
        let changed = self.draft.changes.iter().filter_map(|change| change.after.clone()).collect_vec();
        report.problems.extend(self.flaws_around(&changed));
        Ok(report)
    }

    fn take_in(&mut self, current: &Rc<Record>, incoming: Incoming) -> Updated {
        let has_created_at = incoming.task.created_at != Timestamp::default();
        let mut record = Record { order: current.order, ..incoming.into_record(self.now) };
        let (task, old) = (&mut record.task, &current.task);
        let fields = differing_fields(old, task);
        // Neither may ever go back.
        (task.version, task.claim) = (task.version.max(old.version + 1), task.claim.max(old.claim));
        if !has_created_at {
            task.created_at = old.created_at;
        }
        record.custody.imported.iter_mut().for_each(|imported| imported.version = task.version);
        (record.custody.definition, record.custody.sealed) = (current.custody.definition, true);
        self.draft.push(Change { id: old.id.clone(), before: Some(current.clone()), after: Some(Rc::new(record)) });
        Updated { id: old.id.clone(), fields }
    }

    /// What the rules would have refused among these tasks. It stays, and blocks where it must.
    pub(super) fn flaws_around(&self, records: &[Rc<Record>]) -> Vec<Problem> {
        let mut problems = Vec::new();
        for Record { task, .. } in records.iter().map(Rc::as_ref) {
            let id = &task.id;
            for blocker in &task.blocked_by {
                let (kind, message) = match self.draft.get(blocker).map(|it| it.task.status) {
                    None => {
                        (ProblemKind::MissingBlocker, format!("{id} is blocked by {blocker}, which does not exist."))
                    }
                    Some(status) if task.status == Status::Completed && status != Status::Completed => (
                        ProblemKind::FinishedEarly,
                        format!("{id} is completed, but its blocker {blocker} is {status}."),
                    ),
                    Some(_) => continue,
                };
                problems.push(Problem::new(kind, [id, blocker], message));
            }
            if let Some(parent) = task.parent.as_ref().filter(|parent| self.draft.outline(parent).is_none()) {
                let message = format!("{id} waits for its parent {parent}, which does not exist.");
                problems.push(Problem::new(ProblemKind::MissingParent, [id, parent], message));
            }
        }
        for path in wait_graph::cycles(&self.draft, records.iter().map(|record| &record.task.id)) {
            let message =
                format!("These wait for each other, until an edge is removed: {}.", wait_graph::arrows(&path));
            problems.push(Problem::new(ProblemKind::Cycle, &path[1..], message));
        }
        problems
    }

    pub(super) fn export(&self) -> Exported {
        let records = Shelf::VARIANTS.iter().flat_map(|&shelf| self.draft.committed.shelf(shelf, None));
        Exported { tasks: records.sorted_by_key(|record| record.order).map(|record| record.task.clone()).collect() }
    }
}

fn judge(Record { task: ours, custody, .. }: &Record, Incoming { task: theirs, is_native, .. }: &Incoming) -> Verdict {
    let content = Digest::of_content(theirs);
    if content == Digest::of_content(ours) {
        return Verdict::Same;
    }
    if custody.imported.is_some_and(|imported| imported.content == content) {
        return Verdict::Older;
    }
    let is_known = |time: Timestamp| time != Timestamp::default();
    if is_known(theirs.created_at) && theirs.created_at != ours.created_at {
        // Another task with the same id.
        return Verdict::Clash;
    }
    let time = Some(theirs.updated_at).filter(|time| is_known(*time)).map(|time| time.cmp(&ours.updated_at));
    if *is_native {
        return match (theirs.version.cmp(&ours.version), time) {
            (version, Some(time)) if version.is_gt() && time.is_ge() => Verdict::Newer,
            (version, Some(time)) if version.is_lt() && time.is_le() => Verdict::Older,
            _ => Verdict::Clash,
        };
    }
    let is_untouched = custody.imported.is_some_and(|imported| imported.version == ours.version);
    // Without times, a file that sets work back may just be an old one, and another subject may be another task.
    let only_advances = progress(theirs.status) >= progress(ours.status) && theirs.subject == ours.subject;
    match time {
        Some(time) if time.is_lt() => Verdict::Older,
        Some(time) if time.is_gt() && is_untouched => Verdict::Newer,
        _ if is_untouched && only_advances => Verdict::Newer,
        _ => Verdict::Clash,
    }
}

fn progress(status: Status) -> u8 {
    match status {
        Status::Pending | Status::Paused => 0,
        Status::InProgress | Status::Failed => 1,
        Status::InReview => 2,
        Status::Completed | Status::Cancelled => 3,
    }
}

fn differing_fields(old: &StoredTask, new: &StoredTask) -> Vec<String> {
    let [old, new] = [old, new].map(StoredTask::content);
    let fields = new.as_object().into_iter().flatten();
    fields.filter(|(name, value)| old[*name] != **value).map(|(name, _)| name.clone()).collect()
}
