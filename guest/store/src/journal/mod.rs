//! The log as one file of chained lines, shared without a lock. `docs/architecture.md` explains the protocol.

mod append;
mod line;
mod read;

use std::fmt::Display;
use std::io;

use taskstore_rules::{Error, ErrorCode, Result};

use self::line::SideFile;
use crate::commit::Commit;
use crate::folder::{self, Access, File, Folder, unreadable, unwritable};
use crate::log::{Log, Mark};
use crate::{Machine, layout};

/// A larger commit goes in a side file, so that losing a race, or helping its writer, stays cheap.
const LARGEST_INLINE: usize = 64 << 10;

pub struct Journal<F: Folder, M> {
    folder: F,
    machine: M,
    file: Option<(F::File, Access)>,
    /// The furthest position known to be durable. Until this writer has checked, it can lag far behind.
    synced: u64,
    has_checked_synced: bool,
    /// How many bytes followed the last whole commit when it was last read.
    tail_length: usize,
    pub warnings: Vec<String>,
}

/// A commit's field in its line.
pub struct Staged {
    field: String,
    side_file: Option<String>,
}

impl<F: Folder, M: Machine> Journal<F, M> {
    pub fn new(folder: F, machine: M) -> Self {
        Self { folder, machine, file: None, synced: 0, has_checked_synced: false, tail_length: 0, warnings: Vec::new() }
    }

    /// Lets go of a journal that was removed or replaced, where commits would be lost. Returns whether it did.
    pub fn close_if_unlinked(&mut self) -> Result<bool> {
        let Some((file, _)) = &self.file else { return Ok(false) };
        let is_unlinked = !file.is_linked().map_err(unreadable(layout::JOURNAL))?;
        if is_unlinked {
            (self.file, self.synced, self.has_checked_synced, self.tail_length) = (None, 0, false, 0);
        }
        Ok(is_unlinked)
    }

    /// Removes the slots, and candidates for them, that dead writers left before `end`.
    pub fn sweep(&self, end: Mark) {
        for name in self.folder.list(layout::SLOTS).unwrap_or_default() {
            if layout::slot_position(&name).is_some_and(|position| position < end.position) {
                folder::discard(&self.folder, &format!("{}/{name}", layout::SLOTS));
            }
        }
    }

    fn open_for_writing(&mut self) -> io::Result<()> {
        if !matches!(self.file, Some((_, Access::Write))) {
            let file = self.folder.open(layout::JOURNAL, Access::Write)?;
            // If what was read has lost its name, this is another journal.
            if let Some((read, _)) = &self.file
                && !read.is_linked()?
            {
                return Err(io::Error::other("its journal was replaced meanwhile"));
            }
            self.file = Some((file, Access::Write));
        }
        Ok(())
    }

    fn file(&self) -> &F::File {
        &self.file.as_ref().expect("the journal is opened first").0
    }

    fn sync_to(&mut self, end: Mark) -> io::Result<()> {
        if self.synced < end.position {
            self.open_for_writing()?;
            self.file().sync()?;
            self.synced = end.position;
        }
        Ok(())
    }

    /// Makes the empty journal, and all the names that lead to it durable. Any number of writers may do so at once.
    pub fn found(&mut self) -> io::Result<()> {
        folder::ensure_folder(&self.folder, layout::PRIVATE)?;
        folder::write_all(&self.folder.open(layout::GITIGNORE, Access::Create)?, 0, b"*\n")?;
        if self.file.is_none() {
            // One that is left from a removed journal would testify against the new one.
            folder::if_found(self.folder.remove(layout::WATERMARK))?;
            self.file = Some((self.folder.open(layout::JOURNAL, Access::Create)?, Access::Write));
        }
        self.folder.sync_folder(layout::PRIVATE)?;
        self.folder.sync_folder(layout::ROOT)
    }

    fn nonce(&self) -> u128 {
        u128::from(self.machine.random()) << 64 | u128::from(self.machine.random())
    }
}

impl<F: Folder, M: Machine> Log for Journal<F, M> {
    type Staged = Staged;

    fn read_from(&mut self, from: Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<()> {
        self.read(from, each)
    }

    fn stage(&mut self, commit: &Commit) -> Result<Staged> {
        // Nobody has synced anything yet, so the journal's own name may not be durable either.
        if self.synced == 0 {
            self.found().map_err(unwritable)?;
        }
        let json = serde_json::to_string(commit).expect("a commit always serializes");
        if json.len() <= LARGEST_INLINE {
            return Ok(Staged { field: format!(r#""commit":{json}"#), side_file: None });
        }
        let side_file = SideFile::new(format!("{:032x}.json", self.nonce()), json.as_bytes());
        let path = format!("{}/{}", layout::SIDE_FILES, side_file.name);
        folder::create_durably(&self.folder, &path, json.as_bytes()).map_err(unwritable)?;
        let side_file = serde_json::to_string(&side_file).expect("two strings always serialize");
        Ok(Staged { field: format!(r#""sideFile":{side_file}"#), side_file: Some(path) })
    }

    fn append_if(&mut self, end: Mark, staged: &Staged) -> Result<Option<Mark>> {
        self.append(end, staged)
    }

    fn abandon(&mut self, staged: Staged) {
        staged.side_file.iter().for_each(|path| folder::discard(&self.folder, path));
    }

    fn sync(&mut self, end: Mark) -> Result<()> {
        self.sync_to(end).map_err(|cause| Error::unavailable(format_args!("Cannot sync the journal: {cause}"), true))
    }
}

fn damaged(intact: Mark, cause: impl Display) -> Error {
    let Mark { sequence, position, .. } = intact;
    Error::new(
        ErrorCode::Corrupt,
        format!("{} is damaged after commit {sequence}, at byte {position}: {cause}.", layout::JOURNAL),
        "Restore the store from a backup. Or stop all agents and move .store out of the folder: \
         the next write rebuilds it from the task files, without their history.",
    )
}
