//! Reading on beyond damage.

use std::cmp::Reverse;

use taskstore_rules::Result;

use super::line::{Forward, Line};
use super::{Journal, Next};
use crate::commit::Commit;
use crate::engine::tolerating_damage;
use crate::folder::{self, Folder};
use crate::layout::Generation;
use crate::log::{Log, Mark};
use crate::{Machine, watermark};

/// A stretch of the journal that cannot be read.
pub struct Gap {
    pub journal: Generation,
    pub from: Mark,
    pub to: Mark,
    /// What is wrong there, in words.
    pub damage: String,
}

impl<F: Folder, M: Machine> Journal<F, M> {
    /// Like [`Log::read_from`], but passes every commit that is still whole. Returns where a next one would go.
    pub fn salvage(&mut self, mut end: Mark, gaps: &mut Vec<Gap>, each: &mut dyn FnMut(Mark, Commit)) -> Result<Mark> {
        loop {
            let read = self.read_from(end, &mut |mark, commit| {
                end = mark;
                each(mark, commit);
            });
            let Some(damage) = tolerating_damage(read)? else { return Ok(end) };
            let resumed = self.after_break(end)?;
            let to = resumed.unwrap_or_else(|| self.witnessed_end(end));
            gaps.push(Gap { journal: self.generation, from: end, to, damage: damage.message });
            if resumed.is_none() {
                return Ok(to);
            }
            end = to;
        }
    }

    /// Where to read on, if any line after `end` is whole.
    fn after_break(&mut self, end: Mark) -> Result<Option<Mark>> {
        let Some(volume) = &self.volume else { return Ok(None) };
        let mut rest = Vec::new();
        for chunk in folder::chunks(volume, end.position) {
            let chunk = chunk.map_err(|cause| self.unreadable(cause))?;
            rest.extend_from_slice(&chunk);
            let mut lines = Line::all_in(if chunk.contains(&b'\n') { &rest } else { &[] });
            let Some((offset, line)) = lines.next() else { continue };
            let sequence = line.heading().map_or(end.sequence.saturating_add(1), |heading| heading.sequence);
            return Ok(Some(match line.previous() {
                // It is in its place, and what it holds is at fault.
                Some(checksum) if offset == 0 && checksum == end.checksum => line.end(end, sequence),
                checksum => Mark {
                    sequence: sequence.saturating_sub(1),
                    position: end.position + offset as u64,
                    checksum: checksum.unwrap_or_default(),
                    length: 0,
                },
            }));
        }
        let tail_length = rest.len();
        self.volume().tail_length = tail_length;
        Ok(None)
    }

    /// A handle that read the last commits while they were whole would go on after them, so the next goes there too.
    fn witnessed_end(&mut self, end: Mark) -> Mark {
        let (witnessed, tail_length) =
            (watermark::read(&self.folder), self.volume.as_ref().map_or(0, |it| it.tail_length));
        let is_in_tail = (end.position + 1..=end.position + tail_length as u64).contains(&witnessed.position);
        if witnessed.sequence <= end.sequence || !is_in_tail {
            return Mark { sequence: end.sequence.max(witnessed.sequence), ..end };
        }
        self.volume().tail_length -= (witnessed.position - end.position) as usize;
        witnessed
    }

    /// With nothing left of the first file, the earliest other journal is the one that it pointed to.
    pub fn move_past_broken_stub(&mut self, end: Mark) -> Result<()> {
        if (self.generation, end.position) == (Generation::FIRST, 0) && !self.has_moved() {
            let length =
                |it: &Generation| folder::status(&self.folder, &it.journal()).map_or(0, |status| status.length);
            if let Some(journal) = self.later_journals()?.into_iter().min_by_key(|it| (it.number, Reverse(length(it))))
            {
                self.next = Next::Forward(Forward { journal, length: 0, carried: None }, end);
            }
        }
        Ok(())
    }
}
