//! Several records with one id. One becomes the task, and the others are kept with it.

use foldhash::HashMap;
use serde_json::Value;
use taskstore_rules::batch::clash_error;
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::request::Side;
use taskstore_rules::{Result, Timestamp};

use crate::{Found, Kind, Strictness};

/// One record for each id, in the order of first appearance, without those of deleted tasks.
pub fn resolve(
    records: Vec<Found>,
    prefer: Option<Side>,
    strictness: Strictness,
    problems: &mut Vec<Problem>,
) -> Result<Vec<Found>> {
    let mut positions: HashMap<String, usize> = HashMap::default();
    let mut groups: Vec<Vec<Found>> = Vec::new();
    for record in records {
        let position = *positions.entry(record.name.clone()).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(record);
    }
    let (mut chosen, mut clashes, mut tombstones) = (Vec::new(), Vec::new(), Vec::new());
    for mut group in groups {
        // An adopted task's original stays beside the file that has taken its place.
        if group.iter().any(|it| it.kind == Kind::Native) {
            group.retain(|it| it.kind == Kind::Native);
        }
        let name = group[0].name.clone();
        let Some(index) = safe_choice(&group).or_else(|| Some(preferred(&group, prefer?))) else {
            let files = group.iter().map(|it| it.file.as_str()).collect::<Vec<_>>().join(" and ");
            clashes.push((name, files));
            continue;
        };
        let mut winner = group.remove(index);
        if !group.is_empty() {
            let others: Vec<Value> = group.iter().filter(|it| !is_same(it, &winner)).map(without_token).collect();
            let kept = if others.is_empty() { "They say the same" } else { "The others are in extra.duplicates" };
            let message =
                format!("{name} has {} records, of which number {} was taken. {kept}.", group.len() + 1, index + 1);
            problems.push(Problem::new(ProblemKind::DuplicateId, [&name], message));
            if !others.is_empty() {
                winner.keep("duplicates", others);
            }
        }
        if winner.kind == Kind::Tombstone { tombstones.push(name) } else { chosen.push(winner) }
    }
    if strictness == Strictness::Refuse && !clashes.is_empty() {
        let names = clashes.into_iter().map(|(name, _)| name).collect();
        return Err(clash_error(names, "have records that contradict each other", "the first", "the last"));
    }
    for (name, files) in clashes {
        let message = format!("{name} was left out: its records in {files} contradict each other.");
        problems.push(Problem::new(ProblemKind::Unreadable, [&name], message));
    }
    problems.extend(Problem::about_all(
        ProblemKind::Tombstone,
        tombstones,
        "were deleted in the source, and are passed over",
    ));
    Ok(chosen)
}

fn is_same(a: &Found, b: &Found) -> bool {
    (&a.incoming, &a.blocked_by, &a.blocks, &a.parent) == (&b.incoming, &b.blocked_by, &b.blocks, &b.parent)
        && a.kind == b.kind
}

fn without_token(record: &Found) -> Value {
    let mut json = serde_json::from_str(&record.json).unwrap_or_else(|_| Value::from(record.json.as_str()));
    json.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|name, _| !["claim_token", "claimToken"].contains(&name.as_str())));
    json
}

fn updated_at(record: &Found) -> Timestamp {
    record.incoming.task.updated_at
}

fn safe_choice(group: &[Found]) -> Option<usize> {
    let (last, earlier) = group.split_last()?;
    // As in a log that is appended to: the last is the newest, and takes back no finished work.
    let supersedes = |it: &Found| {
        let is_finished = |it: &Found| it.incoming.task.status.is_finished() || it.kind == Kind::Tombstone;
        is_same(it, last) || (updated_at(it) < updated_at(last) && (is_finished(last) || !is_finished(it)))
    };
    if earlier.iter().all(|it| is_same(it, last)) {
        Some(0)
    } else if last.is_in_conflict {
        None
    } else if last.kind == Kind::Numbered {
        // Task Master itself only ever finds the first.
        Some(0)
    } else {
        earlier.iter().all(supersedes).then_some(earlier.len())
    }
}

fn preferred(group: &[Found], side: Side) -> usize {
    match side {
        Side::Ours => 0,
        Side::Theirs => group.len() - 1,
        Side::Newer => (0..group.len()).rev().max_by_key(|&index| updated_at(&group[index])).unwrap_or(0),
    }
}
