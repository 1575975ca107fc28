//! Task files that have no journal: those of a fresh git clone, or of another tool.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use taskstore_formats::Strictness;
use taskstore_rules::batch::Incoming;
use taskstore_rules::reply::ProblemKind;
use taskstore_rules::request::{Import, SourceFile};
use taskstore_rules::{Change, Result, TaskId, Timestamp};

use super::LARGEST_FILE;
use crate::commit::Entry;
use crate::folder::{self, Folder, unreadable, unwritable};
use crate::layout;
use crate::table::Table;

pub struct Found {
    names: Vec<String>,
    tasks: Vec<Incoming>,
    /// The file that each of `tasks` is from.
    files: Vec<String>,
    /// Which files were left out, and why.
    pub warnings: Vec<String>,
}

/// The task files in `place`, which is the store's folder or that of the originals.
pub fn read_all(folder: &impl Folder, place: &str) -> Result<Found> {
    let mut names = folder::names(folder, place).map_err(unreadable("the folder"))?;
    names.retain(|name| layout::is_task_file(name));
    names.sort_unstable();
    let (mut files, mut warnings) = (Vec::new(), Vec::new());
    for name in names {
        let path = if place == layout::ROOT { name.clone() } else { format!("{place}/{name}") };
        let text = folder::read(folder, &path, LARGEST_FILE)
            .and_then(|it| it.as_deref().map(taskstore_formats::decode).transpose());
        match text {
            Ok(text) => files.extend(text.map(|text| SourceFile { name, text })),
            Err(cause) if matches!(cause.kind(), ErrorKind::InvalidInput | ErrorKind::InvalidData) => {
                warnings.push(taskstore_formats::left_out(&name, &cause.to_string()).message);
            }
            // That may pass, and a task must not be left out for it.
            Err(cause) => return Err(unreadable(&name)(cause)),
        }
    }
    let import = Import { files, folder: true, ..Import::default() };
    let batch = taskstore_formats::read(&import, Strictness::LeaveOut)?;
    warnings.extend(batch.problems.into_iter().filter(|it| it.kind == ProblemKind::Unreadable).map(|it| it.message));
    let names = import.files.into_iter().map(|file| file.name).collect();
    Ok(Found { names, tasks: batch.tasks, files: batch.files, warnings })
}

/// Whether `bytes` are the kept original of the file `name`.
pub fn is_kept(folder: &impl Folder, name: &str, bytes: &[u8]) -> io::Result<bool> {
    Ok(folder::read(folder, &layout::original(name), LARGEST_FILE)?.is_some_and(|original| original == bytes))
}

/// Removes the adopted files whose tasks have a file under another name, as `task_7.json` gives way to `7.json`.
/// Left in place, they would go stale, and in a clone bring back their tasks after a deletion.
pub fn remove_displaced(folder: &impl Folder) -> Result<()> {
    let remove = |name: &str| match folder::read(folder, name, LARGEST_FILE)? {
        Some(bytes) if is_kept(folder, name, &bytes)? => folder::if_found(folder.remove(name)).map(drop),
        _ => Ok(()),
    };
    let originals = read_all(folder, layout::ORIGINALS)?;
    let mut displaced = originals.sources().filter(|(id, name)| **name != layout::task_file(id));
    displaced.try_for_each(|(_, name)| remove(name)).map_err(unwritable)
}

impl Found {
    /// Each task, with the name of its file.
    pub fn sources(&self) -> impl Iterator<Item = (&TaskId, &String)> {
        self.tasks.iter().map(|incoming| &incoming.task.id).zip(&self.files)
    }

    /// The tasks as a store would have them. With no time of their own, they read the same each time.
    pub fn table(&self) -> Table {
        let mut table = Table::default();
        self.changes(Timestamp::default()).iter().for_each(|change| drop(table.apply(Entry::of(change), 0)));
        table.reshelve();
        table
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// The creation of each task, with `now` for the times that its file lacks.
    pub fn changes(&self, now: Timestamp) -> Vec<Change> {
        let created = |mut incoming: Incoming| {
            // Nobody can prove a claim that was made in another clone, so it holds nobody up.
            incoming.task.lease_expires_at.take_if(|_| incoming.token.is_none());
            Change { id: incoming.task.id.clone(), before: None, after: Some(Rc::new(incoming.into_record(now))) }
        };
        self.tasks.iter().cloned().map(created).collect()
    }

    /// Gives each file a second name, under which it outlives being replaced.
    pub fn keep_originals(&self, folder: &impl Folder) -> io::Result<()> {
        folder::ensure_folder(folder, layout::ORIGINALS)?;
        for name in &self.names {
            match folder.link(name, &layout::original(name)) {
                // Another writer is adopting them too.
                Err(cause) if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) => {}
                linked => linked?,
            }
        }
        folder.sync_folder(layout::ORIGINALS)
    }
}
