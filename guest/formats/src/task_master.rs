//! Task Master's `tasks.json`: tags, each with its own numbering, and subtasks that name each other by short ids.

use serde_json::value::RawValue;
use taskstore_rules::Result;
use taskstore_rules::reply::{Problem, ProblemKind};

use crate::fields::{Fields, items};
use crate::source::{self, malformed};
use crate::{Found, Kind};

/// Its ids stay as they are. Those of other tags start with the tag.
const MAIN_TAG: &str = "master";

/// A tag's name, unless the file has no tags, and its list of tasks.
pub type Tag<'a> = (Option<String>, &'a RawValue);

/// `None` if the file has none of Task Master's shapes.
pub fn tags<'a>(json: &'a RawValue) -> Option<Vec<Tag<'a>>> {
    let Some(file) = Fields::of(json) else {
        let has_subtasks = items(json).into_iter().filter_map(Fields::of).any(|task| task.has("subtasks"));
        return has_subtasks.then(|| vec![(None, json)]);
    };
    let is_list = |json: &&RawValue| json.get().starts_with('[');
    let tag = |(name, json): (&str, &'a RawValue)| match Some(json).filter(is_list) {
        Some(list) if name == "tasks" => Some((None, list)),
        // Beside a list of tasks, any other list is not a tag.
        Some(list) => (!file.has("tasks")).then(|| (Some(name.to_owned()), list)),
        None => Some((Some(name.to_owned()), Fields::of(json)?.get("tasks").filter(is_list)?)),
    };
    let mut tags: Vec<_> = file.entries().filter_map(tag).collect();
    tags.sort_by_key(|(_, list)| list.get().as_ptr());
    (!tags.is_empty() && (file.has("tasks") || !file.has("id"))).then_some(tags)
}

pub fn read(file: &str, tags: &[Tag<'_>], problems: &mut Vec<Problem>) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for (tag, list) in tags {
        let mut found = Vec::new();
        read_level(file, list, None, &mut found, problems)?;
        let Some(tag) = tag else {
            all.append(&mut found);
            continue;
        };
        for mut record in found {
            record.keep("originalId", format!("{tag}:{}", record.name));
            if tags.len() > 1 {
                record.incoming.task.labels.push(tag.clone());
            }
            let names = record.blocked_by.iter_mut().chain(&mut record.blocks).chain(&mut record.parent);
            for name in names.chain([&mut record.name]).filter(|_| tag != MAIN_TAG) {
                *name = format!("{tag}.{name}");
            }
            all.push(record);
        }
    }
    Ok(all)
}

fn read_level(
    file: &str,
    list: &RawValue,
    parent: Option<&str>,
    all: &mut Vec<Found>,
    problems: &mut Vec<Problem>,
) -> Result<()> {
    for json in items(list) {
        let mut fields = Fields::of(json);
        let subtasks = fields
            .as_mut()
            .and_then(|fields| fields.take(&["subtasks"], |list| list.get().starts_with('[').then_some(list)));
        // Without its subtasks, which are records of their own.
        let own = fields.map(|fields| {
            serde_json::value::to_raw_value(&fields.entries().collect::<std::collections::BTreeMap<_, _>>())
        });
        let own = own.transpose().map_err(malformed)?;
        let Some(mut found) = source::record(file, own.as_deref().unwrap_or(json), problems)? else {
            let Some(parent) = all.iter_mut().rev().find(|it| Some(it.name.as_str()) == parent) else {
                return Err(malformed(format_args!("a task has no id: {:.80}", json.get())));
            };
            // A bare line of text, most likely.
            parent.keep("subtasks", crate::fields::value(list));
            let message = format!("{} has a subtask with no id. Its list is kept in extra.subtasks.", parent.name);
            problems.push(Problem::new(ProblemKind::NotATask, [&parent.name], message));
            continue;
        };
        if found.kind == Kind::Work {
            found.kind = Kind::Numbered;
        }
        if let Some(parent) = parent {
            let inside = |id: &mut String| *id = format!("{parent}.{id}");
            if !found.name.starts_with(&format!("{parent}.")) {
                inside(&mut found.name);
            }
            // An id without a dot is a sibling's.
            found.blocked_by.iter_mut().filter(|id| !id.contains('.')).for_each(inside);
            found.parent = Some(parent.to_owned());
        }
        let name = found.name.clone();
        all.push(found);
        if let Some(subtasks) = subtasks {
            if name.matches('.').count() > 4 * taskstore_rules::limits::PARENT_DEPTH {
                return Err(malformed("its subtasks are nested too deep"));
            }
            read_level(file, subtasks, Some(&name), all, problems)?;
        }
    }
    Ok(())
}
