//! The index, which makes a cold start cost the same at any size.
//!
//! It is a few immutable runs, each with what a stretch of the journal changed. Any writer adds a run for the latest
//! commits, and merges it with those of about its size. Nothing is synced or locked: a run that is missing, torn or
//! not of this journal is passed over, and the commits that it covered are replayed.

mod chain;
mod keys;
mod node;
mod run;

use std::io;
use std::rc::Rc;

use itertools::Itertools;
use taskstore_rules::view::Scan;

pub use self::chain::Chain;
use self::keys::Key;
use self::node::Item;
use self::run::{Run, Writer};
use crate::folder::{self, Access, Folder};
use crate::layout::{self, Generation, INDEX, RunName};
use crate::log::Mark;
use crate::state::State;
use crate::{Machine, Safeguard};

/// A run is merged into the next if it is no more than this many times as large.
const GROWTH: u64 = 4;
/// A run that has not been written to for this long has lost its writer.
const ABANDONED_SECONDS: i64 = 10;
/// Each further listing means that a run was merged away between the listing and its opening.
const MOST_LISTINGS: usize = 8;

pub struct Index<F: Folder, M> {
    folder: F,
    machine: M,
    pub chain: Rc<Chain<F::File>>,
    /// Runs that this handle has found wanting.
    pub distrusted: Vec<RunName>,
}

impl<F: Folder, M: Machine> Index<F, M> {
    pub fn new(folder: F, machine: M) -> Self {
        Self { folder, machine, chain: Rc::new(Chain(Vec::new())), distrusted: Vec::new() }
    }

    fn names(&self) -> Vec<String> {
        self.folder.list(INDEX).unwrap_or_default()
    }

    /// The runs that lead from the start of a journal, each the longest that fits. All who list the same pick the same.
    fn pick(&self, names: &[String], generation: Generation) -> Vec<RunName> {
        let runs = names.iter().filter(|name| !layout::is_temporary(name)).filter_map(|name| RunName::parse(name));
        let runs = runs.filter(|run| run.generation == generation && !self.distrusted.contains(run)).collect_vec();
        let after = |at: u64| runs.iter().filter(|run| run.from == at && run.to > at).max_by_key(|it| it.to).copied();
        std::iter::successors(after(0), |last| after(last.to)).collect()
    }

    /// Opens the chain that reaches furthest. `holds` says whether the journal has a mark.
    pub fn load(&mut self, generation: Generation, mut holds: impl FnMut(Mark) -> io::Result<bool>) -> io::Result<()> {
        self.distrusted.extend(self.chain.0.iter().filter(|run| run.has_failed.get()).map(|run| run.name));
        let (mut names, mut listings) = (self.names(), 1);
        'again: loop {
            let mut runs: Vec<Rc<Run<F::File>>> = Vec::new();
            for name in self.pick(&names, generation) {
                let end = runs.last().map(|run| run.header.to).unwrap_or_default();
                match self.open(name) {
                    Ok(Some(run)) if run.header.from == end => runs.push(run),
                    Err(error) if error.kind() == io::ErrorKind::NotFound && listings < MOST_LISTINGS => {
                        (names, listings) = (self.names(), listings + 1);
                        continue 'again;
                    }
                    _ => {
                        self.distrusted.push(name);
                        continue 'again;
                    }
                }
            }
            match runs.last() {
                Some(top) if !holds(top.header.to)? => self.distrusted.push(top.name),
                _ => {
                    self.chain = Rc::new(Chain(runs));
                    return Ok(());
                }
            }
        }
    }

    /// One that is open already keeps the nodes that were read from it.
    fn open(&self, name: RunName) -> io::Result<Option<Rc<Run<F::File>>>> {
        if let Some(run) = self.chain.0.iter().find(|run| run.name == name) {
            return Ok(Some(run.clone()));
        }
        let file = self.folder.open(&name.path(), Access::Read)?;
        Ok(Run::open(name, file, self.machine.keeps(Safeguard::IndexChecksums)).map(Rc::new))
    }

    /// Whether loading would now give other runs.
    pub fn is_outdated(&self, generation: Generation) -> bool {
        !self.pick(&self.names(), generation).into_iter().eq(self.chain.0.iter().map(|run| run.name))
    }

    /// Adds a run for what `state` has beyond its base, which is the loaded chain or nothing. Its commits are synced.
    /// Returns false if another writer is at it.
    pub fn extend(&mut self, generation: Generation, state: &State) -> io::Result<bool> {
        let below = if state.table.has_base() { self.chain.0.as_slice() } else { &[] };
        let busy = self.names().into_iter().filter(|name| layout::is_temporary(name) && self.is_fresh(name));
        let busy = busy.filter_map(|name| RunName::parse(&name)).filter(|run| run.generation == generation);
        // Another writer is at the runs up to here.
        let taken = busy.map(|run| run.to).max().unwrap_or(0);
        if taken > state.since.position {
            return Ok(false);
        }
        let mut items = state.table.delta.len() as u64;
        let mut is_small = |run: &&Rc<Run<F::File>>| {
            let is_small = run.name.from >= taken && run.header.items <= items.saturating_mul(GROWTH);
            items = items.saturating_add(run.header.items);
            is_small
        };
        let merging = &below[below.len() - below.iter().rev().take_while(&mut is_small).count()..];
        let from = merging.first().map_or(state.since, |run| run.header.from);
        let name = RunName { generation, from: from.position, to: state.head.position };

        let path = name.temporary(self.machine.random());
        let written = self.write(&path, merging, from, state).and_then(|()| self.folder.rename(&path, &name.path()));
        written.inspect_err(|_| folder::discard(&self.folder, &path))?;
        self.distrusted.retain(|distrusted| *distrusted != name);
        Ok(true)
    }

    fn write(&self, path: &str, merging: &[Rc<Run<F::File>>], from: Mark, state: &State) -> io::Result<()> {
        let file = folder::create(&self.folder, path, &[])?;
        let mut writer = Writer::new(&file, self.machine.tuning().node_bytes);
        let mut sources: Vec<Scan<'_, Item>> = merging.iter().map(|run| Box::new(run.seek(&[])) as _).collect();
        sources.push(Box::new(keys::items(&state.table.delta)));
        for (number, (item, count)) in chain::merged(sources).enumerate() {
            // Joining a list and leaving it alternate, so an even number of them changes nothing.
            let cancels_out = count % 2 == 0 && matches!(Key::parse(item.key()), Some(Key::Member(..)));
            let undoes_nothing = from.position == 0 && item.value().is_empty();
            if !cancels_out && !undoes_nothing {
                writer.push(&item)?;
            }
            if number % 1_024 == 1_023 {
                merging.iter().for_each(|run| run.drop_cache());
            }
        }
        state.table.raise_floors();
        let summary = state.summary();
        if state.table.has_failed() {
            return Err(io::Error::other("a run of the index cannot be read"));
        }
        writer.finish(from, state.head, summary)
    }

    fn is_fresh(&self, name: &str) -> bool {
        folder::is_fresh(&self.folder, &format!("{INDEX}/{name}"), self.machine.now(), ABANDONED_SECONDS)
    }

    /// Removes the runs that no reader of this journal, or of a later one, would pick.
    pub fn sweep(&self, generation: Generation) {
        let names = self.names();
        let picked = self.pick(&names, generation);
        for (name, run) in names.iter().filter_map(|name| Some((name, RunName::parse(name)?))) {
            let is_wanted = match layout::is_temporary(name) {
                true => run.generation.number >= generation.number && self.is_fresh(name),
                false => run.generation.number > generation.number || picked.contains(&run),
            };
            if !is_wanted {
                folder::discard(&self.folder, &format!("{INDEX}/{name}"));
            }
        }
    }

    /// For a journal that has not come into use.
    pub fn remove_all(&self, generation: Generation) {
        let runs = self.names().into_iter().filter_map(|name| RunName::parse(&name));
        runs.filter(|run| run.generation == generation).for_each(|run| folder::discard(&self.folder, &run.path()));
    }
}
