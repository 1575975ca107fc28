//! Adding a commit without a lock. A hard link picks one commit for each position, and then every writer that
//! wanted that position copies the winner's bytes into the journal, so nobody depends on the winner staying alive.

use std::io::{self, ErrorKind};

use taskstore_rules::{Error, Result};

use super::line::{self, Line, NONCE};
use super::{Journal, Staged};
use crate::folder::{self, Folder, unreadable, unwritable};
use crate::log::Mark;
use crate::{Machine, layout, watermark};

/// How the race for a position went.
enum Race {
    Won,
    /// To the commit in these bytes.
    Lost(Vec<u8>),
    /// The slot or the candidate was cleared away, which happens only once the position is filled.
    Over,
}

impl<F: Folder, M: Machine> Journal<F, M> {
    pub(super) fn append(&mut self, end: Mark, staged: &Staged) -> Result<Option<Mark>> {
        self.open_for_writing().and_then(|()| self.learn_synced(end)).map_err(unwritable)?;
        let nonce = self.nonce();
        // Padded to cover a torn tail, of which nothing may be left to follow the new commit.
        let ours = line::render(end, nonce, self.synced, &staged.field, self.tail_length);
        let candidate = layout::slot_candidate(end.position, nonce);
        folder::create(&self.folder, &candidate, &ours).map_err(unwritable)?;
        let race = self.race(end, &candidate);
        folder::discard(&self.folder, &candidate);

        let (race, last_slot) = race?;
        let filled = match &race {
            Race::Won => self.fill(end, &ours).map_err(may_be_made)?,
            Race::Lost(theirs) => self.fill(end, theirs).map_err(unwritable)?,
            Race::Over => return Ok(None),
        };
        // Only now: while the position is empty, a free slot would let a second commit win it.
        (0..=last_slot).for_each(|fallback| folder::discard(&self.folder, &layout::slot(end.position, fallback)));
        Ok(Line::following(end, &filled).filter(|line| line.bytes == ours).map(|line| line.end(end)))
    }

    /// A process that commits once and exits would otherwise never pass on a newer `synced` than it has read, and
    /// damage would look like a torn tail for ever.
    fn learn_synced(&mut self, end: Mark) -> io::Result<()> {
        if !self.has_checked_synced {
            if watermark::read(&self.folder) == end {
                self.synced = end.position;
            }
            self.sync_to(end)?;
            self.has_checked_synced = true;
        }
        Ok(())
    }

    /// Links `candidate` to the first slot that does not hold rubbish, and also returns which that was.
    fn race(&self, end: Mark, candidate: &str) -> Result<(Race, u32)> {
        let mut fallback = 0;
        loop {
            let slot = layout::slot(end.position, fallback);
            let race = match self.folder.link(candidate, &slot).map_err(|error| (error.kind(), error)) {
                Ok(()) => Race::Won,
                Err((ErrorKind::NotFound, _)) => Race::Over,
                Err((ErrorKind::AlreadyExists, _)) => {
                    match folder::read(&self.folder, &slot, usize::MAX).map_err(unreadable(&slot))? {
                        None => Race::Over,
                        Some(bytes) if Line::following(end, &bytes).is_some_and(|it| it.bytes == bytes) => {
                            Race::Lost(bytes)
                        }
                        // Left by a power cut. It stays, so that every writer passes over it alike.
                        Some(_) => {
                            fallback += 1;
                            continue;
                        }
                    }
                }
                Err((ErrorKind::PermissionDenied | ErrorKind::Unsupported, cause)) => return Err(no_links(&cause)),
                Err((_, cause)) => return Err(may_be_made(cause)),
            };
            return Ok((race, fallback));
        }
    }

    /// Writes a slot's `line` after `end`, unless a commit is there. Returns bytes that start with the one that is.
    ///
    /// The look comes after the slot was taken. If the position was still empty then, the slot had not been
    /// cleared, so all who get past here hold the same bytes and a late write is harmless.
    fn fill(&mut self, end: Mark, line: &[u8]) -> io::Result<Vec<u8>> {
        let mut found = Vec::new();
        while folder::read_more(self.file(), end.position, &mut found)? {
            if Line::following(end, &found).is_some() {
                return Ok(found);
            }
        }
        if !line.starts_with(&found) {
            self.quarantine(end, &found)?;
            // The old and the new line start alike, so writing from the start could make a torn commit whole.
            folder::write_all(self.file(), end.position + NONCE.start as u64, &line[NONCE])?;
        }
        folder::write_all(self.file(), end.position, line)?;
        self.tail_length = 0;
        Ok(line.to_vec())
    }

    fn quarantine(&mut self, end: Mark, tail: &[u8]) -> io::Result<()> {
        let path = format!("{}/tail-{}.{:016x}", layout::QUARANTINE, end.position, self.machine.random());
        folder::create_durably(&self.folder, &path, tail)?;
        self.warnings.push(format!("The journal ended in an unfinished write. Its bytes are kept in {path}."));
        Ok(())
    }
}

fn may_be_made(cause: io::Error) -> Error {
    Error::unavailable(format_args!("Cannot finish writing the commit: {cause}"), true)
}

fn no_links(cause: &io::Error) -> Error {
    let error = Error::unavailable(format_args!("This file system does not allow hard links: {cause}"), false);
    Error { hint: "Keep the store on one that does, such as ext4, XFS, Btrfs, APFS or NTFS.".to_owned(), ..error }
}
