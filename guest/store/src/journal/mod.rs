//! The log as a file of chained lines, shared without a lock. `docs/architecture.md` explains the protocol.

mod append;
mod line;
mod read;
mod salvage;
mod succession;
mod volume;

use std::cell::RefCell;
use std::fmt::Display;
use std::{io, mem};

use foldhash::HashSet;
use taskstore_rules::{Error, ErrorCode, Result, TaskId};

use self::append::Candidate;
use self::line::{Forward, SideFile};
pub use self::salvage::Gap;
pub use self::succession::Successor;
use self::volume::Volume;
use crate::commit::Commit;
use crate::folder::{self, Access, Folder, unreadable, unwritable};
use crate::index::Index;
use crate::layout::{self, Generation};
use crate::log::{Log, Mark};
use crate::state::State;
use crate::{Machine, Safeguard};

pub struct Journal<F: Folder, M> {
    folder: F,
    machine: M,
    pub index: Index<F, M>,
    pub generation: Generation,
    /// `None` while there is no such file.
    volume: Option<Volume<F::File>>,
    next: Next,
    /// The journal that led here, and its end, until that is known to be durable.
    previous: Option<(Volume<F::File>, Mark)>,
    /// Whether the way here led through more than a stub.
    pub has_predecessors: bool,
    pub candidate: Option<Candidate<F::File>>,
    /// The side files that were read, if anyone wants to know.
    pub side_files: Option<RefCell<HashSet<String>>>,
    pub written: Written,
    pub warnings: Vec<String>,
}

/// What this handle has committed since it last saw to the task files.
#[derive(Default)]
pub struct Written {
    pub ids: HashSet<TaskId>,
    /// The marks around the latest of those commits that have nobody else's between them.
    pub stretch: Option<(Mark, Mark)>,
}

/// Which file to read.
enum Next {
    Same,
    First,
    /// The one that the line before this mark points to.
    Forward(Forward, Mark),
}

/// A commit's field in its line.
pub struct Staged {
    field: String,
    side_file: Option<String>,
    ids: Vec<TaskId>,
}

impl<F: Folder + Clone, M: Machine + Clone> Journal<F, M> {
    pub fn new(folder: F, machine: M) -> Self {
        Self {
            index: Index::new(folder.clone(), machine.clone()),
            folder,
            machine,
            generation: Generation::FIRST,
            volume: None,
            next: Next::First,
            previous: None,
            has_predecessors: false,
            candidate: None,
            side_files: None,
            written: Written::default(),
            warnings: Vec::new(),
        }
    }
}

impl<F: Folder, M: Machine> Journal<F, M> {
    /// Lets go of a journal that was removed, replaced or cut short, where commits would be lost.
    pub fn check_file(&mut self) -> Result<()> {
        let is_gone = self.volume.as_ref().map_or(Ok(true), Volume::is_gone).map_err(|it| self.unreadable(it))?;
        if is_gone {
            self.next = Next::First;
        }
        Ok(())
    }

    /// Opens the file that is next, if that is another.
    pub fn move_on(&mut self) -> Result<()> {
        let (generation, forward) = match &self.next {
            Next::Same => return Ok(()),
            Next::First => (Generation::FIRST, None),
            Next::Forward(forward, end) => (forward.journal, Some((forward, *end))),
        };
        let path = generation.journal();
        let file = folder::if_found(self.folder.open(&path, Access::Read)).map_err(unreadable(&path))?;
        let volume = file.map(|file| Volume::new(generation, file, Access::Read, forward.map(|it| it.0)));
        let unsynced_end = forward.filter(|(forward, _)| forward.carried.is_some()).map(|(_, end)| end);
        self.previous = mem::replace(&mut self.volume, volume).zip(unsynced_end);
        (self.generation, self.next, self.has_predecessors) = (generation, Next::Same, self.previous.is_some());
        Ok(())
    }

    /// Whether this journal has `mark`, which is known to have been synced.
    pub fn holds_synced(&mut self, mark: Mark) -> Result<bool> {
        let Some(volume) = &mut self.volume else { return Ok(false) };
        let holds = volume.holds(mark).map_err(unreadable(&self.generation.journal()))?;
        volume.synced = volume.synced.max(if holds { mark.position } else { 0 });
        Ok(holds)
    }

    pub fn put_away_candidate(&mut self) {
        self.candidate.take().inspect(|candidate| folder::discard(&self.folder, &candidate.path));
    }

    /// Removes the slots before `end` that dead writers left, and all candidates. A live writer makes another.
    pub fn sweep(&self, end: Mark) {
        for name in self.folder.list(layout::SLOTS).unwrap_or_default() {
            if layout::is_temporary(&name) || self.is_spent_slot(&name, end) {
                folder::discard(&self.folder, &format!("{}/{name}", layout::SLOTS));
            }
        }
    }

    /// Whether the slot's position is filled.
    pub fn is_spent_slot(&self, name: &str, end: Mark) -> bool {
        let place = |position| (layout::journal_number(name), position);
        layout::slot_position(name).is_some_and(|position| place(position) < (self.generation.number, end.position))
    }

    fn volume(&mut self) -> &mut Volume<F::File> {
        self.volume.as_mut().expect("the journal is opened first")
    }

    /// Returns false if another file has taken the journal's place.
    fn open_for_writing(&mut self, end: Mark) -> io::Result<bool> {
        let volume = self.volume.as_mut().expect("the journal is opened first");
        let is_same = volume.make_writable(&self.folder, end)?;
        if !is_same {
            self.next = Next::First;
        }
        Ok(is_same)
    }

    /// If the line that leads here were lost, all that is written for this journal would be lost with it.
    fn sync_previous(&mut self) -> io::Result<()> {
        if let Some((previous, its_end)) = &mut self.previous
            && self.machine.keeps(Safeguard::SyncPreviousJournal)
            && previous.make_writable(&self.folder, *its_end)?
        {
            previous.sync_to(*its_end, &self.machine)?;
        }
        self.previous = None;
        Ok(())
    }

    fn sync_to(&mut self, end: Mark) -> io::Result<()> {
        self.sync_previous()?;
        if self.volume.as_ref().is_none_or(|volume| volume.synced >= end.position) {
            Ok(())
        } else if self.open_for_writing(end)? {
            self.volume.as_mut().expect("it was opened just now").sync_to(end, &self.machine)
        } else if self.is_retired()? {
            // All its commits are synced in its successor.
            Ok(())
        } else {
            Err(io::Error::other("it was replaced meanwhile"))
        }
    }

    /// Makes the empty journal, and all the names that lead to it durable. Any number of writers may do so at once.
    pub fn found(&mut self) -> io::Result<()> {
        folder::ensure_folder(&self.folder, layout::PRIVATE)?;
        folder::write_all(&self.folder.open(layout::GITIGNORE, Access::Create)?, 0, b"*\n")?;
        if self.volume.is_none() {
            // One that is left from a removed journal would testify against the new one.
            folder::if_found(self.folder.remove(layout::WATERMARK))?;
            let file = self.folder.open(&self.generation.journal(), Access::Create)?;
            self.volume = Some(Volume::new(self.generation, file, Access::Create, None));
        }
        if self.machine.keeps(Safeguard::SyncFolders) {
            folder::sync_name(&self.folder, &self.generation.journal())?;
        }
        Ok(())
    }

    fn nonce(&self) -> u128 {
        u128::from(self.machine.random()) << 64 | u128::from(self.machine.random())
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        unreadable(&self.generation.journal())(cause)
    }

    fn damaged(&self, intact: Mark, cause: impl Display) -> Error {
        let (Mark { sequence, position, .. }, path) = (intact, self.generation.journal());
        Error::new(
            ErrorCode::Corrupt,
            format!("{path} is damaged after commit {sequence}, at byte {position}: {cause}."),
            "Restore the store from a backup, or run: taskstore doctor --repair",
        )
    }
}

impl<F: Folder, M: Machine> Log for Journal<F, M> {
    type Staged = Staged;

    fn open(&mut self) -> Result<State> {
        self.move_on()?;
        let Some(volume) = &mut self.volume else { return Ok(State::default()) };
        let loaded = self.index.load(self.generation, |mark| volume.holds(mark));
        loaded.map_err(unreadable(&self.generation.journal()))?;
        let state = self.index.chain.clone().state();
        volume.synced = volume.synced.max(state.head.position);
        Ok(state)
    }

    fn has_moved(&self) -> bool {
        !matches!(self.next, Next::Same)
    }

    fn read_from(&mut self, from: Mark, each: &mut dyn FnMut(Mark, Commit)) -> Result<()> {
        match self.read(from, each) {
            // What is missing was cleared away after a prune or a repair.
            Err(error)
                if error.code == ErrorCode::Corrupt && self.is_retired().map_err(|it| self.unreadable(it))? =>
            {
                self.next = Next::First;
                Ok(())
            }
            read => read,
        }
    }

    fn stage(&mut self, commit: &Commit) -> Result<Staged> {
        // Nobody has synced anything yet, so the journal's own name may not be durable either.
        if self.volume.as_ref().is_none_or(|volume| volume.synced == 0) {
            self.found().map_err(unwritable)?;
        }
        let ids = commit.changes.iter().map(|entry| entry.id.clone()).collect();
        let json = serde_json::to_string(commit).expect("a commit always serializes");
        if json.len() <= self.machine.tuning().largest_inline {
            return Ok(Staged { field: format!(r#""commit":{json}"#), side_file: None, ids });
        }
        self.sync_previous().map_err(unwritable)?;
        let side_file = SideFile::new(self.generation.side_file(self.nonce()), json.as_bytes());
        let path = format!("{}/{}", layout::SIDE_FILES, side_file.name);
        let created = match self.machine.keeps(Safeguard::SyncSideFile) {
            true => folder::create_durably(&self.folder, &path, json.as_bytes()),
            false => folder::create(&self.folder, &path, json.as_bytes()).map(drop),
        };
        created.inspect_err(|_| folder::discard(&self.folder, &path)).map_err(unwritable)?;
        Ok(Staged { field: line::field("sideFile", &side_file), side_file: Some(path), ids })
    }

    fn append_if(&mut self, end: Mark, staged: &Staged) -> Result<Option<Mark>> {
        Ok(self.append(end, &staged.field)?.inspect(|mark| {
            let start = self.written.stretch.filter(|(_, last)| *last == end).map_or(end, |(start, _)| start);
            self.written.stretch = Some((start, *mark));
            self.written.ids.extend(staged.ids.iter().cloned());
        }))
    }

    fn abandon(&mut self, staged: Staged) {
        staged.side_file.iter().for_each(|path| folder::discard(&self.folder, path));
    }

    fn sync(&mut self, state: &State) -> Result<()> {
        self.sync_to(state.head).map_err(unsynced)
    }
}

fn unsynced(cause: io::Error) -> Error {
    Error::unavailable(format_args!("Cannot sync the journal: {cause}"), true)
}
