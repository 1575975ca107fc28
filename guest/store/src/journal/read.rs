//! Reading commits, and telling damage from an unfinished write. Nothing here writes.

use taskstore_rules::Result;

use super::line::{self, Line, SideFile};
use super::{Journal, damaged};
use crate::commit::Commit;
use crate::folder::{self, Access, Folder, unreadable};
use crate::layout::{JOURNAL, SIDE_FILES};
use crate::log::Mark;
use crate::{Machine, watermark};

impl<F: Folder, M: Machine> Journal<F, M> {
    pub(super) fn read(&mut self, mut end: Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<()> {
        if self.file.is_none() {
            let file = folder::if_found(self.folder.open(JOURNAL, Access::Read)).map_err(unreadable(JOURNAL))?;
            let Some(file) = file else { return Ok(()) };
            self.file = Some((file, Access::Read));
        }
        let from_start = end.sequence == 0;
        let mut tail = self.read_chain(&mut end, each)?;
        // What follows the last whole commit is a write under way, or one that a crash cut short, unless someone
        // knew it to be synced. That is damage only if it is still broken after the witness has been seen.
        while from_start || !tail.is_empty() {
            let witnessed = line::furthest_synced(&tail).max(watermark::read(&self.folder).position);
            if witnessed <= end.position {
                break;
            }
            tail = self.read_chain(&mut end, each)?;
            if witnessed > end.position {
                return Err(damaged(end, "commits that were on disk are missing or altered"));
            }
        }
        self.tail_length = tail.len();
        Ok(())
    }

    /// Moves `end` over each commit that chains, and returns the rest of the file.
    fn read_chain(&mut self, end: &mut Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut is_broken = false;
        loop {
            let searched = bytes.len();
            if !folder::read_more(self.file(), end.position, &mut bytes).map_err(unreadable(JOURNAL))? {
                return Ok(bytes);
            }
            if is_broken || memchr::memchr(b'\n', &bytes[searched..]).is_none() {
                continue;
            }
            let mut used = 0;
            while let Some(line) = Line::following(*end, &bytes[used..]) {
                let commit = self.commit_in(line, *end)?;
                used += line.bytes.len();
                *end = line.end(*end);
                each(*end, commit);
            }
            bytes.drain(..used);
            is_broken = bytes.contains(&b'\n');
        }
    }

    fn commit_in(&mut self, line: Line<'_>, start: Mark) -> Result<Commit> {
        let content = line.content(start)?;
        self.synced = self.synced.max(content.synced);
        match (content.commit, content.side_file) {
            (Some(commit), None) => Ok(commit),
            (None, Some(side_file)) => self.read_side_file(&side_file, start),
            _ => Err(damaged(start, "the line does not hold one commit")),
        }
    }

    fn read_side_file(&self, side_file: &SideFile, start: Mark) -> Result<Commit> {
        let path = format!("{SIDE_FILES}/{}", side_file.name);
        let bytes = folder::read(&self.folder, &path, usize::MAX).map_err(unreadable(&path))?;
        let bytes = bytes.filter(|bytes| side_file.holds(bytes));
        let bytes = bytes.ok_or_else(|| damaged(start, format_args!("{path} is missing or altered")))?;
        serde_json::from_slice(&bytes).map_err(|cause| damaged(start, cause))
    }
}
