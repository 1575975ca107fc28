//! Putting a new journal in the place of the old, while others keep writing.
//!
//! The new one is written in private. A last line in the old one, which races like any commit, points to it and
//! carries over the commits that were made meanwhile. Then a stub takes the first file's place, and the old one goes.

use std::io;

use taskstore_rules::Result;

use super::line::{self, Forward};
use super::{Journal, Next};
use crate::commit::Commit;
use crate::engine::tolerating_damage;
use crate::folder::{self, CHUNK, File, Folder, unwritable};
use crate::layout::{self, Generation, PRIVATE, SIDE_FILES, SLOTS};
use crate::log::{Log, Mark};
use crate::{Machine, Safeguard};

/// A journal that nothing points to yet.
pub struct Successor<T> {
    pub generation: Generation,
    file: T,
    pub end: Mark,
    /// The lines that end at `end`, and are not in the file.
    unwritten: Vec<u8>,
    synced: u64,
    /// The first write that failed.
    failure: Option<io::Error>,
    nonce: u128,
}

impl<T: File> Successor<T> {
    /// Adds a line, and returns the mark after it. A failure to write shows at the next sync.
    pub fn push(&mut self, sequence: u64, commit: &Commit) -> Mark {
        self.nonce = self.nonce.wrapping_add(1);
        let (line, end) = line::render(self.end, sequence, self.nonce, self.synced, &line::field("commit", commit), 0);
        self.unwritten.extend(line);
        self.end = end;
        if self.unwritten.len() >= 4 * CHUNK {
            self.write_out();
        }
        end
    }

    fn write_out(&mut self) {
        if self.failure.is_none() {
            let offset = self.end.position - self.unwritten.len() as u64;
            self.failure = folder::write_all(&self.file, offset, &self.unwritten).err();
        }
        self.unwritten.clear();
    }

    pub fn sync(&mut self, machine: &impl Machine) -> Result<()> {
        self.write_out();
        self.synced = self.end.position;
        let synced = || if machine.keeps(Safeguard::SyncSuccessor) { self.file.sync() } else { Ok(()) };
        self.failure.take().map_or_else(synced, Err).map_err(unwritable)
    }
}

impl<F: Folder, M: Machine> Journal<F, M> {
    pub fn start_successor(&mut self) -> Result<Successor<F::File>> {
        if self.volume.is_none() {
            self.found().map_err(unwritable)?;
        }
        self.sync_previous().map_err(unwritable)?;
        let generation = self.generation.next(self.machine.random());
        let file = folder::create(&self.folder, &generation.journal(), &[]).map_err(unwritable)?;
        let (end, unwritten, nonce) = (Mark::default(), Vec::new(), self.nonce());
        Ok(Successor { generation, file, end, unwritten, synced: 0, failure: None, nonce })
    }

    /// For a repair, whose marks the damaged file may not have.
    pub fn open_for_repair(&mut self) -> Result<()> {
        match self.volume.is_some() {
            true => self.open_for_writing(Mark::default()).map(drop).map_err(unwritable),
            false => Ok(()),
        }
    }

    /// Ends this journal with a line that points to `successor`, which has all up to `end`. Returns false if another
    /// has got there first.
    pub fn hand_over(&mut self, successor: &mut Successor<F::File>, mut end: Mark, is_repair: bool) -> Result<bool> {
        self.folder.sync_folder(PRIVATE).map_err(unwritable)?;
        let carries = self.machine.keeps(Safeguard::CarryOver);
        loop {
            let read = self.read_from(end, &mut |mark, commit| {
                end = mark;
                if carries {
                    successor.push(mark.sequence, &commit);
                }
            });
            if let Some(damage) = tolerating_damage(read)?.filter(|_| !is_repair) {
                return Err(damage);
            }
            if self.has_moved() {
                return Ok(false);
            }
            let unsynced = successor.end.position - successor.synced;
            if unsynced > self.machine.tuning().largest_inline as u64 {
                successor.sync(&self.machine)?;
                continue;
            }
            let carried = String::from_utf8(successor.unwritten.clone()).ok();
            let forward = Forward { journal: successor.generation, length: successor.synced, carried };
            if let Some(mark) = self.append(end, &line::field("forward", &forward))? {
                self.next = Next::Forward(forward, mark);
                return Ok(true);
            }
        }
    }

    /// Makes the first file a stub that points here, and removes all that belonged to earlier journals.
    ///
    /// As with task files, the stub is staged, checked to be the newest, and renamed once older ones are removed.
    pub fn retire_predecessors(&mut self, end: Mark) -> Result<()> {
        self.sync_to(end).map_err(super::unsynced)?;
        // If it is missing, it has been retired itself.
        let Some(length) = self.volume.as_ref().map(|volume| volume.promised) else { return Ok(()) };
        let forward = Forward { journal: self.generation, length, carried: None };
        let (stub, _) = line::render(Mark::default(), 0, self.nonce(), 0, &line::field("forward", &forward), 0);
        let path = self.generation.staged_stub(self.machine.random());
        let file = folder::create(&self.folder, &path, &stub).map_err(unwritable)?;
        let synced = if self.machine.keeps(Safeguard::SyncStub) { file.sync().map_err(unwritable) } else { Ok(()) };
        let retired = synced.and_then(|()| self.read_from(end, &mut |_, _| {})).and_then(|()| match self.has_moved() {
            true => Ok(()),
            false => self.put_stub_in_place(&path).map_err(unwritable),
        });
        folder::discard(&self.folder, &path);
        self.has_predecessors &= retired.is_err();
        retired
    }

    fn put_stub_in_place(&self, stub: &str) -> io::Result<()> {
        let (names, number) = (self.folder.list(PRIVATE)?, self.generation.number);
        for name in names.iter().filter(|name| layout::stub_number(name).is_some_and(|other| other < number)) {
            if self.machine.keeps(Safeguard::RemoveOlderStubs) {
                folder::if_found(self.folder.remove(&format!("{PRIVATE}/{name}")))?;
            }
        }
        if folder::if_found(self.folder.rename(stub, &Generation::FIRST.journal()))?.is_none() {
            return Ok(());
        }
        if self.machine.keeps(Safeguard::SyncStubName) {
            self.folder.sync_folder(PRIVATE)?;
        }
        let journals = names.iter().filter_map(|name| Generation::of_journal(name));
        for journal in journals.filter(|it| it.number <= number && ![Generation::FIRST, self.generation].contains(it)) {
            folder::if_found(self.folder.remove(&journal.journal()))?;
        }
        for place in [SIDE_FILES, SLOTS] {
            for name in folder::names(&self.folder, place)?.iter().filter(|name| layout::journal_number(name) < number)
            {
                folder::if_found(self.folder.remove(&format!("{place}/{name}")))?;
            }
        }
        self.index.sweep(self.generation);
        Ok(())
    }
}
