//! One open journal file, and how much of it is known to be on disk.

use std::io;

use super::line::{Forward, Line, NONCE};
use crate::folder::{self, Access, CHUNK, File, FileStatus, Folder};
use crate::layout::Generation;
use crate::log::Mark;
use crate::{Machine, Safeguard};

pub struct Volume<T> {
    pub generation: Generation,
    file: T,
    is_writable: bool,
    /// The length that the journal before this one vouches for, and the lines that end there. They are read from
    /// here, because they may not have been written yet.
    pub promised: u64,
    carried: Vec<u8>,
    /// The furthest position known to be durable. Until this writer has checked, it can lag far behind.
    pub synced: u64,
    pub has_checked_synced: bool,
    /// Whether this handle has added a commit since its last sync.
    pub has_appended: bool,
    /// Whether a failure of anyone's sync, of bytes beyond `synced`, would be reported to this handle too.
    hears_of_failures: bool,
    /// The furthest position that was read to, once no witness has known of more.
    pub read_to: Option<u64>,
    /// How many bytes followed the last whole commit when it was last read.
    pub tail_length: usize,
}

impl<T: File> Volume<T> {
    pub fn new(generation: Generation, file: T, access: Access, forward: Option<&Forward>) -> Self {
        let synced = forward.map_or(0, |forward| forward.length);
        let carried = forward.and_then(|forward| forward.carried.clone()).unwrap_or_default().into_bytes();
        Self {
            generation,
            file,
            is_writable: access != Access::Read,
            promised: synced.saturating_add(carried.len() as u64),
            carried,
            synced,
            has_checked_synced: false,
            has_appended: false,
            hears_of_failures: false,
            read_to: None,
            tail_length: 0,
        }
    }

    pub fn holds(&self, mark: Mark) -> io::Result<bool> {
        let Some(start) = mark.position.checked_sub(mark.length) else { return Ok(false) };
        Ok(mark == Mark::default() || Line::ends_at(mark, &folder::read_exactly(self, start, mark.length as usize)?))
    }

    /// Whether a line that was put together from several reads is really at `position`. The first read may have met a
    /// torn tail, and the next the line that has replaced it and happens to end alike.
    pub fn confirms(&self, position: u64, line: Line<'_>, machine: &impl Machine) -> io::Result<bool> {
        let nonce = || folder::read_exactly(self, position + NONCE.start as u64, NONCE.len());
        Ok(!machine.keeps(Safeguard::ConfirmNonce) || nonce()? == line.bytes[NONCE])
    }

    /// Whether the file has lost its name, or bytes that were read from it.
    pub fn is_gone(&self) -> io::Result<bool> {
        let FileStatus { is_linked, length, .. } = self.status()?;
        Ok(!is_linked || self.read_to.is_some_and(|end| length < end && self.promised < end))
    }

    /// Returns false if the name now stands for no file, or for one that does not have `end`.
    pub fn make_writable(&mut self, folder: &impl Folder<File = T>, end: Mark) -> io::Result<bool> {
        if !self.is_writable {
            let Some(file) = folder::if_found(folder.open(&self.generation.journal(), Access::Write))? else {
                return Ok(false);
            };
            let read = std::mem::replace(&mut self.file, file);
            let holds = self.holds(end);
            self.is_writable = matches!(holds, Ok(true));
            if !self.is_writable {
                self.file = read;
            }
            return holds;
        }
        Ok(true)
    }

    /// When a sync fails, the system drops what it could not write, and tells only those who have the file open.
    /// For anyone else a later sync succeeds with those bytes missing, unless they are written again.
    pub fn sync_to(&mut self, end: Mark, machine: &impl Machine) -> io::Result<()> {
        let rewrites = machine.keeps(Safeguard::RewriteAfterFailedSync);
        let has_appended = std::mem::take(&mut self.has_appended);
        let must_rewrite = !std::mem::take(&mut self.hears_of_failures);
        let rewritten_to = if must_rewrite && rewrites { end.position } else { self.promised };
        for start in (self.synced..rewritten_to).step_by(CHUNK) {
            let bytes = folder::read_exactly(self, start, (rewritten_to - start).min(CHUNK as u64) as usize)?;
            folder::write_all(self, start, &bytes)?;
        }
        self.sync()?;
        // After a commit of our own, all that follows is written while we have the file open.
        (self.synced, self.hears_of_failures) = (end.position, has_appended || !must_rewrite);
        Ok(())
    }
}

impl<T: File> File for Volume<T> {
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        let start = self.promised - self.carried.len() as u64;
        if self.carried.is_empty() || offset >= self.promised {
            self.file.read_at(offset, length)
        } else if offset < start {
            self.file.read_at(offset, (start - offset).min(length as u64) as usize)
        } else {
            Ok(self.carried[(offset - start) as usize..].iter().take(length).copied().collect())
        }
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_at(offset, bytes)
    }

    fn sync(&self) -> io::Result<()> {
        self.file.sync()
    }

    fn status(&self) -> io::Result<FileStatus> {
        self.file.status()
    }
}
