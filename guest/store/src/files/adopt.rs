//! Reads task files that have no journal, as in a fresh git clone.

use std::io::ErrorKind;
use std::rc::Rc;

use serde::Deserialize;
use taskstore_rules::{Change, Error, Record, Result, SCHEMA_VERSION};

use super::LARGEST_FILE;
use super::format::{self, TaskFile};
use crate::folder::{self, Folder, unreadable};
use crate::layout;

/// The creation of each task that has a sound file, in creation order. Other `.json` files are named in `warnings`.
pub fn read_all(folder: &impl Folder, warnings: &mut Vec<String>) -> Result<Vec<Change>> {
    let mut names = folder::if_found(folder.list(layout::ROOT)).map_err(unreadable("the folder"))?.unwrap_or_default();
    names.retain(|name| name.ends_with(".json") && !name.starts_with('.'));
    names.sort_unstable();
    let mut files = Vec::new();
    for name in names {
        let file = match folder::read(folder, &name, LARGEST_FILE) {
            Ok(None) => continue,
            Ok(Some(bytes)) => check_version(&name, &bytes).map(|()| parse(&name, &bytes))?,
            Err(cause) if cause.kind() == ErrorKind::InvalidInput => Err(cause.to_string()),
            // That may pass, and a task must not be left out for it.
            Err(cause) => return Err(unreadable(&name)(cause)),
        };
        match file {
            Ok(file) => files.push(file),
            Err(cause) => warnings.push(format!("{name} is not a sound task file, and was left out: {cause}.")),
        }
    }
    files.sort_by_key(|file| (file.task.created_at, file.order));
    let created = |record: Record| Change { id: record.task.id.clone(), before: None, after: Some(Rc::new(record)) };
    Ok(files.into_iter().map(|file| created(Record::adopt(file.task))).collect())
}

fn check_version(name: &str, bytes: &[u8]) -> Result<()> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Versioned {
        schema_version: u64,
    }
    match format::parse(bytes) {
        Ok(Versioned { schema_version }) if schema_version > u64::from(SCHEMA_VERSION) => {
            Err(Error::too_new(&format!("The schemaVersion of {name}"), schema_version, SCHEMA_VERSION))
        }
        _ => Ok(()),
    }
}

fn parse(name: &str, bytes: &[u8]) -> Result<TaskFile, String> {
    let file: TaskFile = format::parse(bytes).map_err(|cause| cause.to_string())?;
    if let Some(field) = file.unknown.keys().next() {
        return Err(format!("unknown field `{field}`"));
    }
    if layout::task_file(&file.task.id) != name {
        return Err(format!("it holds the task {}", file.task.id));
    }
    file.task.check_work().map_err(|error| error.message.trim_end_matches('.').to_owned())?;
    Ok(file)
}
