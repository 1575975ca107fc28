//! Finds and reads the files of an import. Making sense of them is the component's job.

use std::fs;
use std::path::{Path, PathBuf};

use taskstore_rules::request::{Import, SourceFile};
use taskstore_rules::{Error, Result, limits};

use crate::{Console, input};

/// Where tools that keep all tasks in one file have it, below their own folder or the project's.
const WHOLE_STORES: [&str; 4] =
    ["issues.jsonl", ".beads/issues.jsonl", "tasks/tasks.json", ".taskmaster/tasks/tasks.json"];
/// An import of more than this takes long enough to say how it is going.
const LONG_BYTES: usize = 1 << 20;
const FILES_PER_REPORT: usize = 2_000;

/// The request with its files, and whether it is a long one.
pub fn read(path: &Path, console: &mut Console<'_>) -> Result<(Import, bool)> {
    let (paths, folder) = locate(path)?;
    if paths.is_empty() {
        console.warn(&format!("{} has no task files. Folders within it are not searched.", path.display()));
    }
    let (mut files, mut bytes) = (Vec::new(), 0);
    for path in &paths {
        let name = path.file_name().filter(|_| folder).map_or_else(|| input::name(path), |it| it.display().to_string());
        let text = input::read(path, "import")?;
        bytes += text.len();
        if bytes > limits::PLAN_BYTES {
            return Err(Error::over_limit("import", limits::PLAN_BYTES, "bytes", "Split it into several folders."));
        }
        files.push(SourceFile { name, text });
        if files.len() % FILES_PER_REPORT == 0 {
            console.progress(&format!("Read {} of {} files", files.len(), paths.len()));
        }
    }
    let is_long = bytes > LONG_BYTES || files.len() >= FILES_PER_REPORT;
    if is_long {
        console.progress(&format!("Checking and committing {:.1} MB of tasks", bytes as f64 / 1e6));
    }
    Ok((Import { files, folder, ..Import::default() }, is_long))
}

/// The files to read, and whether they are a folder with one task in each.
fn locate(path: &Path) -> Result<(Vec<PathBuf>, bool)> {
    if path == Path::new("-") || !path.is_dir() {
        return Ok((vec![path.to_owned()], false));
    }
    let unreadable =
        |cause| Error::invalid("file", format!("Cannot read {}: {cause}.", path.display()), "Name a readable folder.");
    let mut files: Vec<PathBuf> =
        fs::read_dir(path).and_then(|it| it.map(|entry| Ok(entry?.path())).collect()).map_err(unreadable)?;
    let is_visible = |file: &Path| file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."));
    files.retain(|file| file.extension().is_some_and(|it| it == "json") && is_visible(file) && file.is_file());
    files.sort_unstable();
    let whole = WHOLE_STORES.iter().map(|file| path.join(file)).find(|file| file.is_file());
    let lone = files.first().filter(|file| files.len() == 1 && file.ends_with("tasks.json")).cloned();
    Ok(whole.or(lone).map_or((files, true), |file| (vec![file], false)))
}
