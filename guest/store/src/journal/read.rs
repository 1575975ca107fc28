//! Reading commits, and telling damage from an unfinished write. Nothing here writes.

use std::io;

use taskstore_rules::Result;

use super::line::{self, Content, Line, SideFile};
use super::{Journal, Next};
use crate::commit::Commit;
use crate::folder::{self, Folder, unreadable};
use crate::layout::{Generation, PRIVATE, SIDE_FILES};
use crate::log::{Log, Mark};
use crate::{Machine, Safeguard, watermark};

/// More than a stub takes up.
const STUB_BYTES: usize = 512;

impl<F: Folder, M: Machine> Journal<F, M> {
    pub(super) fn read(&mut self, mut end: Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<()> {
        if self.volume.is_none() {
            return self.read_missing();
        }
        let mut tail = self.read_chain(&mut end, each)?;
        // What follows the last whole commit is a write under way, or one that a crash cut short, unless someone
        // knew it to be synced. That is damage only if it is still broken after the witness has been seen.
        while !self.has_moved() && self.volume().read_to.is_none_or(|read| end.position < read || !tail.is_empty()) {
            let volume = self.volume();
            let mut length = line::furthest_synced(&tail).max(volume.promised).max(volume.read_to.unwrap_or(0));
            if !self.machine.keeps(Safeguard::WitnessBeforeDamage) {
                length = end.position + tail.len() as u64;
            }
            if end.position == 0 && !self.later_journals()?.is_empty() {
                length = length.max(1);
            }
            let sequence = watermark::read(&self.folder).sequence;
            let falls_short = |end: Mark| end.position < length || end.sequence < sequence;
            if !falls_short(end) {
                break;
            }
            if self.machine.keeps(Safeguard::RereadBeforeDamage) {
                tail = self.read_chain(&mut end, each)?;
            }
            if falls_short(end) && !self.has_moved() {
                return Err(self.damaged(end, "commits that were on disk are missing or altered"));
            }
        }
        let volume = self.volume();
        (volume.tail_length, volume.read_to) = (tail.len(), volume.read_to.max(Some(end.position)));
        Ok(())
    }

    fn read_missing(&mut self) -> Result<()> {
        if self.generation == Generation::FIRST && self.later_journals()?.is_empty() {
            return Ok(());
        }
        let path = self.generation.journal();
        match folder::if_found(folder::status(&self.folder, &path)).map_err(unreadable(&path))? {
            // It was made just now.
            Some(_) => self.next = Next::First,
            None => return Err(self.damaged(Mark::default(), "the file is missing")),
        }
        Ok(())
    }

    pub(super) fn later_journals(&self) -> Result<Vec<Generation>> {
        let names = folder::names(&self.folder, PRIVATE).map_err(unreadable(PRIVATE))?;
        let journals = names.iter().filter_map(|name| Generation::of_journal(name));
        Ok(journals.filter(|journal| journal.number > self.generation.number).collect())
    }

    /// Whether a stub points past this journal.
    pub(super) fn is_retired(&self) -> io::Result<bool> {
        let first = folder::read(&self.folder, &Generation::FIRST.journal(), STUB_BYTES)?.unwrap_or_default();
        let forward = Line::following(Mark::default(), &first).and_then(|line| line.content().ok()?.ok()?.forward);
        Ok(forward.is_some_and(|it| it.carried.is_none() && it.journal.number > self.generation.number))
    }

    /// Moves `end` over each commit that chains, and returns what follows: all of it, or up to a witness of damage.
    fn read_chain(&mut self, end: &mut Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<Vec<u8>> {
        let volume = self.volume.as_ref().expect("the journal is opened first");
        let (mut bytes, mut is_broken, mut synced, mut next) = (Vec::new(), false, 0, None);
        'file: for chunk in folder::chunks(volume, end.position) {
            let chunk = chunk.map_err(|cause| self.unreadable(cause))?;
            bytes.extend_from_slice(&chunk);
            if is_broken && line::furthest_synced(&chunk) > end.position {
                break;
            }
            if is_broken || memchr::memchr(b'\n', &chunk).is_none() {
                continue;
            }
            let mut used = 0;
            while let Some(line) = Line::following(*end, &bytes[used..]) {
                let is_pieced = used + chunk.len() < bytes.len();
                if is_pieced && !volume.confirms(end.position, line, &self.machine).map_err(|it| self.unreadable(it))? {
                    break 'file;
                }
                let content = line.content()?.map_err(|cause| self.damaged(*end, cause))?;
                let (start, mark) = (*end, line.end(*end, content.sequence));
                synced = synced.max(content.synced.min(start.position));
                let commit = match content {
                    Content { commit: Some(commit), side_file: None, forward: None, .. } => commit,
                    Content { commit: None, side_file: Some(file), forward: None, .. } => {
                        self.read_side_file(&file, start)?
                    }
                    Content { commit: None, side_file: None, forward: Some(forward), .. }
                        if forward.journal.number > self.generation.number =>
                    {
                        next = Some(Next::Forward(forward, mark));
                        break 'file;
                    }
                    _ => return Err(self.damaged(start, "the line does not hold one commit")),
                };
                used += line.bytes.len();
                *end = mark;
                each(mark, commit);
            }
            bytes.drain(..used);
            is_broken = memchr::memchr(b'\n', &bytes).is_some();
        }
        self.volume().synced = self.volume().synced.max(synced);
        if let Some(next) = next {
            self.next = next;
        }
        Ok(bytes)
    }

    fn read_side_file(&self, side_file: &SideFile, start: Mark) -> Result<Commit> {
        let path = format!("{SIDE_FILES}/{}", side_file.name);
        self.side_files.iter().for_each(|names| _ = names.borrow_mut().insert(side_file.name.clone()));
        let bytes = folder::read(&self.folder, &path, usize::MAX).map_err(unreadable(&path))?;
        let bytes = bytes.filter(|bytes| side_file.holds(bytes));
        let bytes = bytes.ok_or_else(|| self.damaged(start, format_args!("{path} is missing or altered")))?;
        line::parse(&bytes).map_err(|cause| self.damaged(start, cause))
    }
}
