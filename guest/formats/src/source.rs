//! From a file to its records: one, a list, lines of them, or Task Master's shapes.

use serde_json::value::RawValue;
use taskstore_rules::reply::{Problem, ProblemKind};
use taskstore_rules::request::SourceFile;
use taskstore_rules::{Error, ErrorCode, Result, limits};

use crate::fields::{Fields, items};
use crate::{Found, Kind, foreign, native, task_master};

/// In a folder each file is one task or none, and a bad one leaves the others usable.
pub fn read(file: &SourceFile, is_in_folder: bool, problems: &mut Vec<Problem>) -> Result<Vec<Found>> {
    let name = &file.name;
    let mut own_problems = Vec::new();
    let found = match conflict_sides(&file.text) {
        None => records(name, &file.text, is_in_folder, &mut own_problems),
        Some([ours, theirs]) => records(name, &ours, is_in_folder, &mut own_problems).and_then(|mut found| {
            // What lies outside the markers is on both sides.
            let same: foldhash::HashSet<(String, String)> =
                found.iter().map(|it| (it.name.clone(), it.json.clone())).collect();
            let theirs = records(name, &theirs, is_in_folder, &mut Vec::new())?.into_iter();
            found.extend(theirs.filter(|it| !same.contains(&(it.name.clone(), it.json.clone()))));
            found.iter_mut().for_each(|it| it.is_in_conflict = true);
            let message = format!("{name} has git's conflict markers. Both sides were read.");
            own_problems.push(Problem::new(ProblemKind::MergeConflict, [""; 0], message));
            Ok(found)
        }),
    };
    match found {
        Ok(found) => {
            problems.append(&mut own_problems);
            Ok(found)
        }
        Err(error) if matches!(error.code, ErrorCode::UnsupportedVersion | ErrorCode::LimitExceeded) => Err(error),
        Err(error) if is_in_folder => {
            problems.push(crate::left_out(name, &error.message));
            Ok(Vec::new())
        }
        Err(error) => Err(Error { message: format!("Cannot import {name}: {}.", error.message), ..error }),
    }
}

pub fn malformed(cause: impl ToString) -> Error {
    let hint = "Mend the file. It may be an export, beads' issues.jsonl or Task Master's tasks.json.";
    Error::invalid("file", cause.to_string(), hint)
}

fn records(file: &str, text: &str, is_in_folder: bool, problems: &mut Vec<Problem>) -> Result<Vec<Found>> {
    let text = text.trim_start_matches('\u{feff}');
    let values: Vec<&RawValue> =
        serde_json::Deserializer::from_str(text).into_iter().collect::<Result<_, _>>().map_err(malformed)?;
    let place = |json: &RawValue| {
        let before = &text[..json.get().as_ptr() as usize - text.as_ptr() as usize];
        format!("line {} of {file}", before.matches('\n').count() + 1)
    };
    let whole = values.first().filter(|_| values.len() == 1 && !is_in_folder);
    if is_in_folder && values.len() != 1 {
        return Err(malformed("it does not hold one JSON value"));
    }
    if let Some(tags) = whole.and_then(|json| task_master::tags(json)) {
        return task_master::read(file, &tags, problems);
    }
    let candidates = if is_in_folder { values } else { values.into_iter().flat_map(items).collect() };
    if candidates.len() > limits::PLAN_TASKS {
        return Err(crate::too_many_tasks());
    }
    let (mut found, mut others) = (Vec::new(), Vec::new());
    for json in candidates {
        let record = record(file, json, problems);
        match record.map_err(|error| {
            if is_in_folder { error } else { Error { message: format!("{}: {error}", place(json)), ..error } }
        })? {
            Some(it) if is_in_folder && it.kind == Kind::Native && file != format!("{}.json", it.name) => {
                return Err(malformed(format_args!("it holds the task {}", it.name)));
            }
            Some(record) => found.push(record),
            None => others.push(json),
        }
    }
    if let Some(first) = others.first() {
        if found.is_empty() && !is_in_folder {
            return Err(malformed("it has no record with an id"));
        }
        let message = match is_in_folder {
            true => format!("{file} holds no task, and was passed over."),
            false => {
                format!("{} records have no id and were passed over, the first on {}.", others.len(), place(first))
            }
        };
        problems.push(Problem::new(ProblemKind::NotATask, [""; 0], message));
    }
    Ok(found)
}

/// `None` if `json` is no task.
pub fn record(file: &str, json: &RawValue, problems: &mut Vec<Problem>) -> Result<Option<Found>> {
    match Fields::of(json) {
        Some(fields) if native::is_ours(&fields) => native::read(file, json, fields).map(Some),
        fields => Ok(fields.and_then(|fields| foreign::read(file, json, fields, problems))),
    }
}

/// The file as each side of a merge has it. Lines keep their numbers.
fn conflict_sides(text: &str) -> Option<[String; 2]> {
    let is_marker = |line: &str, marker| line.trim_start_matches('\u{feff}').starts_with(marker);
    text.lines().find(|line| is_marker(line, "<<<<<<<"))?;
    let (mut sides, mut belongs) = ([String::new(), String::new()], [true, true]);
    for line in text.lines() {
        let markers = [
            ("<<<<<<<", [true, false]),
            ("|||||||", [false, false]),
            ("=======", [false, true]),
            (">>>>>>>", [true, true]),
        ];
        let marker = markers.into_iter().find(|(marker, _)| is_marker(line, marker));
        belongs = marker.map_or(belongs, |(_, next)| next);
        for (side, belongs) in sides.iter_mut().zip(belongs) {
            side.extend([if belongs && marker.is_none() { line } else { "" }, "\n"]);
        }
    }
    Some(sides)
}
