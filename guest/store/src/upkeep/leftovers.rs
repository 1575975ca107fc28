//! The files in a store's private folder that nothing needs.

use taskstore_rules::Result;

use super::survey::Survey;
use crate::Machine;
use crate::folder::{self, Folder, unreadable};
use crate::layout::{self, Generation, INDEX, PRIVATE, RunName, SIDE_FILES, SLOTS, STAGING};

/// A younger file may belong to a process that is at work.
const QUIET_SECONDS: i64 = 600;

pub struct Leftover {
    pub path: String,
    /// Whether a frozen writer could still commit it. Such a file goes only with the journal that it was meant for.
    pub needs_new_journal: bool,
}

impl<F: Folder + Clone, M: Machine + Clone> Survey<F, M> {
    pub fn leftovers(&self, folder: &F, machine: &M) -> Result<Vec<Leftover>> {
        let (journal, mut leftovers) = (&self.journal, Vec::new());
        for place in [PRIVATE, SLOTS, SIDE_FILES, STAGING, INDEX] {
            let mut names = folder::names(folder, place).map_err(unreadable(place))?;
            names.sort_unstable();
            for name in names {
                let other_journal = Generation::of_journal(&name).filter(|_| place == PRIVATE);
                let is_unneeded = match place {
                    _ if layout::is_temporary(&name) => true,
                    PRIVATE => other_journal.is_some_and(|it| ![Generation::FIRST, journal.generation].contains(&it)),
                    SLOTS => layout::slot_position(&name).is_none() || journal.is_spent_slot(&name, self.state.head),
                    SIDE_FILES => journal.side_files.as_ref().is_some_and(|named| !named.borrow().contains(&name)),
                    INDEX => RunName::parse(&name).is_none_or(|run| run.generation != journal.generation),
                    _ => true,
                };
                let path = format!("{place}/{name}");
                let is_old =
                    |status: folder::FileStatus| machine.now().millis_since(status.modified) >= QUIET_SECONDS * 1_000;
                if is_unneeded && folder::status(folder, &path).is_ok_and(is_old) {
                    leftovers
                        .push(Leftover { path, needs_new_journal: other_journal.is_some() || place == SIDE_FILES });
                }
            }
        }
        Ok(leftovers)
    }
}
