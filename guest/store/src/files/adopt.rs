//! Task files that have no journal: those of a fresh git clone, or of another tool.

use std::io::{self, ErrorKind};
use std::rc::Rc;

use taskstore_formats::Strictness;
use taskstore_rules::batch::Incoming;
use taskstore_rules::reply::ProblemKind;
use taskstore_rules::request::{Import, SourceFile};
use taskstore_rules::{Change, Result, Timestamp};

use super::LARGEST_FILE;
use crate::folder::{self, Folder, unreadable};
use crate::layout;

pub struct Found {
    names: Vec<String>,
    tasks: Vec<Incoming>,
    /// The files whose tasks will have a file under another name, as `task_7.json` gives way to `7.json`.
    pub displaced: Vec<String>,
    /// Which files were left out, and why.
    pub warnings: Vec<String>,
}

pub fn read_all(folder: &impl Folder) -> Result<Found> {
    let mut names = folder::if_found(folder.list(layout::ROOT)).map_err(unreadable("the folder"))?.unwrap_or_default();
    names.retain(|name| name.ends_with(".json") && !name.starts_with('.'));
    names.sort_unstable();
    let (mut files, mut warnings) = (Vec::new(), Vec::new());
    for name in names {
        let text = folder::read(folder, &name, LARGEST_FILE)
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
    let displaced =
        batch.files.into_iter().zip(&batch.tasks).filter(|(name, it)| *name != layout::task_file(&it.task.id));
    let displaced = displaced.map(|(name, _)| name).collect();
    let names = import.files.into_iter().map(|file| file.name).collect();
    Ok(Found { names, tasks: batch.tasks, displaced, warnings })
}

/// Whether `bytes` are the kept original of the file `name`.
pub fn is_kept(folder: &impl Folder, name: &str, bytes: &[u8]) -> bool {
    folder::read(folder, &layout::original(name), LARGEST_FILE).is_ok_and(|it| it.as_deref() == Some(bytes))
}

/// Left in place, it would go stale, and in a clone bring back its task after a deletion.
pub fn remove_displaced(folder: &impl Folder, name: &str) {
    if folder::read(folder, name, LARGEST_FILE).is_ok_and(|it| it.is_some_and(|bytes| is_kept(folder, name, &bytes))) {
        folder::discard(folder, name);
    }
}

impl Found {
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
