//! Adding a commit without a lock. A hard link picks one commit for each position, and then every writer that
//! wanted that position copies the winner's bytes into the journal, so nobody depends on the winner staying alive.

use std::io::{self, ErrorKind};

use taskstore_rules::{Error, Result};

use super::Journal;
use super::line::{self, Line, NONCE};
use crate::folder::{self, Folder, unreadable, unwritable};
use crate::log::Mark;
use crate::{Machine, Safeguard, layout, watermark};

/// With the line's own heading. A candidate that is longer still is not used again.
const MOST_PADDING: usize = 384;

/// The file in which a writer offers its commits. Making a new one for each would take as long as the sync.
pub struct Candidate<T> {
    pub path: String,
    file: T,
    length: usize,
}

/// How the race for a position went.
enum Race {
    Won,
    /// To the commit in these bytes.
    Lost(Vec<u8>),
    /// The slot or the candidate was cleared away, which happens only once the position is filled.
    Over,
}

impl<F: Folder, M: Machine> Journal<F, M> {
    /// Adds a line with `field`, if the journal still ends at `end`.
    pub(super) fn append(&mut self, end: Mark, field: &str) -> Result<Option<Mark>> {
        if !self.open_for_writing(end).map_err(unwritable)? {
            return Ok(None);
        }
        self.learn_synced(end).map_err(unwritable)?;
        let (nonce, pads) = (self.nonce(), self.machine.keeps(Safeguard::PadOverTail));
        // Padded to cover a torn tail, of which nothing may be left to follow the new commit.
        let mut length = if pads { self.volume().tail_length } else { 0 };
        // A slot holds its line and nothing else, so the line must cover the candidate's last one too.
        match self.candidate.as_ref().map_or(0, |candidate| candidate.length) {
            last if last <= field.len() + MOST_PADDING => length = length.max(last),
            _ => self.put_away_candidate(),
        }
        let (ours, mark) =
            line::render(end, end.sequence.saturating_add(1), nonce, self.volume().synced, field, length);
        let is_in = self.offer(end, &ours);
        if is_in.is_err() {
            // It may be linked to a slot whose position is still empty, so it must never change again.
            self.put_away_candidate();
        }
        Ok(is_in?.then_some(mark))
    }

    fn offer(&mut self, end: Mark, ours: &[u8]) -> Result<bool> {
        let candidate = self.write_candidate(ours).map_err(unwritable)?;
        let (race, last_slot) = self.race(end, &candidate)?;
        if !self.machine.keeps(Safeguard::KeepSlotUntilFilled) {
            self.clear_slots(end, last_slot);
        }
        let filled = match &race {
            Race::Won => self.fill(end, ours).map_err(may_be_made)?,
            Race::Lost(theirs) => self.fill(end, theirs).map_err(unwritable)?,
            Race::Over => {
                self.put_away_candidate();
                return Ok(false);
            }
        };
        // Only now: while the position is empty, a free slot would let a second commit win it.
        self.clear_slots(end, last_slot);
        let line = Line::following(end, &filled).expect("the position is filled");
        let is_in = line.bytes == ours;
        self.volume().has_appended = is_in;
        // We took a slot that had been cleared. After a power cut it could fill the position with our commit.
        if !is_in && matches!(race, Race::Won) && self.machine.keeps(Safeguard::SyncAfterLateLink) {
            self.sync_to(line.end(end, end.sequence)).map_err(may_be_made)?;
        }
        Ok(is_in)
    }

    /// The last commit in it has its position filled, so it does not matter who still reads that.
    fn write_candidate(&mut self, line: &[u8]) -> io::Result<String> {
        if let Some(Candidate { path, file, length }) = &mut self.candidate {
            *length = line.len();
            return folder::write_all(file, 0, line).map(|()| path.clone());
        }
        let path = self.generation.candidate(self.machine.random());
        let file = folder::create(&self.folder, &path, line)?;
        self.candidate = Some(Candidate { path: path.clone(), file, length: line.len() });
        Ok(path)
    }

    fn clear_slots(&self, end: Mark, last: u32) {
        (0..=last).for_each(|fallback| folder::discard(&self.folder, &self.generation.slot(end.position, fallback)));
    }

    /// A process that commits once and exits would otherwise never pass on a newer `synced` than it has read, and
    /// damage would look like a torn tail for ever.
    fn learn_synced(&mut self, end: Mark) -> io::Result<()> {
        if !self.volume().has_checked_synced {
            if self.volume().synced < end.position && watermark::read(&self.folder) == end {
                self.volume().synced = end.position;
            }
            self.sync_to(end)?;
            self.volume().has_checked_synced = true;
        }
        Ok(())
    }

    /// Links `candidate` to the first slot that does not hold rubbish, and also returns which that was.
    fn race(&self, end: Mark, candidate: &str) -> Result<(Race, u32)> {
        let mut fallback = 0;
        loop {
            let slot = self.generation.slot(end.position, fallback);
            let race = match self.folder.link(candidate, &slot).map_err(|error| (error.kind(), error)) {
                Ok(()) => Race::Won,
                Err((ErrorKind::NotFound, _)) => Race::Over,
                Err((ErrorKind::AlreadyExists, _)) => {
                    let bytes = match folder::read(&self.folder, &slot, usize::MAX) {
                        Err(_) if !self.machine.keeps(Safeguard::StopAtUnreadableSlot) => Some(Vec::new()),
                        read => read.map_err(unreadable(&slot))?,
                    };
                    match bytes.as_deref().map(|bytes| Line::following(end, bytes)) {
                        None => Race::Over,
                        Some(Some(line)) => Race::Lost(line.bytes.to_vec()),
                        // Left by a power cut. It stays, so that every writer passes over it alike.
                        Some(None) => {
                            match self.machine.keeps(Safeguard::KeepRubbishInSlot) {
                                true => fallback += 1,
                                false => folder::discard(&self.folder, &slot),
                            }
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
        let (mut found, looks) = (Vec::new(), self.machine.keeps(Safeguard::LookBeforeWriting));
        let volume = self.volume.as_ref().expect("the journal is opened first");
        for (pieces, chunk) in folder::chunks(volume, end.position).enumerate() {
            found.extend(chunk?);
            match Line::following(end, &found).filter(|_| looks) {
                Some(it) if pieces == 0 || volume.confirms(end.position, it, &self.machine)? => return Ok(found),
                Some(_) => break,
                None => {}
            }
        }
        if !line.starts_with(&found) {
            self.quarantine(end, &found)?;
            // The old and the new line start alike, so writing from the start could make a torn commit whole.
            if self.machine.keeps(Safeguard::NonceFirst) {
                folder::write_all(self.volume(), end.position + NONCE.start as u64, &line[NONCE])?;
            }
        }
        folder::write_all(self.volume(), end.position, line)?;
        self.volume().tail_length = 0;
        Ok(line.to_vec())
    }

    fn quarantine(&mut self, end: Mark, tail: &[u8]) -> io::Result<()> {
        let path = layout::quarantined(&format!("tail-{}", end.position), self.machine.random());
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
