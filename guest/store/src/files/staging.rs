//! Changes to task files that are prepared, and that anyone can still call off.
//!
//! A new file is written here, and renamed into place. For a removal an empty folder is made here, the *bin*, and the
//! file is renamed into it. Either rename fails once what was staged is gone, so a publisher that wakes late does no harm.

use std::io::{self, ErrorKind};

use taskstore_rules::TaskId;

use crate::folder::{self, Folder};
use crate::layout::{self, STAGING};

#[derive(PartialEq)]
pub struct Staged {
    pub id: TaskId,
    /// The commit as of which the change is right.
    pub sequence: u64,
    path: String,
}

impl Staged {
    /// Stages the file with `bytes` for the task `id`, or without any its removal.
    pub fn new(folder: &impl Folder, id: &TaskId, sequence: u64, nonce: u64, bytes: Option<&[u8]>) -> io::Result<Self> {
        let path = layout::staged(id, sequence, nonce, bytes.is_none());
        match bytes {
            Some(bytes) => drop(folder::create(folder, &path, bytes)?),
            None => folder::with_parent(folder, &path, || folder.make_folder(&path))?,
        }
        Ok(Self { id: id.clone(), sequence, path })
    }

    /// Everyone's.
    pub fn all(folder: &impl Folder) -> io::Result<Vec<Self>> {
        let parse = |name: &String| {
            let (id, sequence) = layout::staged_version(name)?;
            Some(Self { id, sequence, path: format!("{STAGING}/{name}") })
        };
        Ok(folder::names(folder, STAGING)?.iter().filter_map(parse).collect())
    }

    pub fn is_removal(&self) -> bool {
        layout::is_bin(&self.path)
    }

    /// Returns false if it may have been called off.
    pub fn carry_out(&self, folder: &impl Folder) -> io::Result<bool> {
        let name = layout::task_file(&self.id);
        if !self.is_removal() {
            return Ok(folder::if_found(folder.rename(&self.path, &name))?.is_some());
        }
        folder::if_found(folder.rename(&name, &layout::binned(&self.path)))?;
        self.call_off(folder)
    }

    /// Returns whether it was still there.
    pub fn call_off(&self, folder: &impl Folder) -> io::Result<bool> {
        if !self.is_removal() {
            return Ok(folder::if_found(folder.remove(&self.path))?.is_some());
        }
        let remove_bin = || {
            folder::if_found(folder.remove(&layout::binned(&self.path)))?;
            Ok(folder::if_found(folder.remove_folder(&self.path))?.is_some())
        };
        // Its owner moves a file in only once.
        remove_bin().or_else(|error: io::Error| match error.kind() {
            ErrorKind::DirectoryNotEmpty => remove_bin(),
            _ => Err(error),
        })
    }
}
