//! The faults of one run. Each seed draws its own rates, and a few kinds of step at which a fault is likely, so that
//! some seeds dwell on each narrow window.

use std::hash::BuildHasher;

use fastrand::Rng;
use foldhash::quality::FixedState;
use taskstore_store::Tuning;

use crate::process::Step;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fault {
    /// Others run first.
    Switch,
    /// Others run for long.
    Freeze,
    Death,
    PowerCut,
    Error,
    FullDisk,
    ClockJump,
}

/// Faults that are each likely at one kind of step and file, and so together open one narrow window.
type Ambush = &'static [(Fault, f64, Step, &'static str)];

const JOURNAL: &str = "journal-1.";
const AMBUSHES: [Ambush; 7] = [
    // Rubbish in a slot, which two writers then meet.
    &[
        (Fault::PowerCut, 0.2, Step::Write, JOURNAL),
        (Fault::Freeze, 0.7, Step::Remove, "slots/"),
        (Fault::Freeze, 0.5, Step::Write, JOURNAL),
    ],
    // A slot that cannot be read while its winner is slow.
    &[(Fault::Error, 0.5, Step::Read, "slots/"), (Fault::Freeze, 0.5, Step::Write, JOURNAL)],
    // A torn tail, which is read while it is overwritten.
    &[(Fault::PowerCut, 0.4, Step::Sync, JOURNAL), (Fault::Switch, 0.7, Step::Write, JOURNAL)],
    &[(Fault::PowerCut, 0.4, Step::Sync, JOURNAL), (Fault::Freeze, 0.4, Step::Read, JOURNAL)],
    // A late link to the slot of a commit that is not yet synced.
    &[
        (Fault::Switch, 0.9, Step::Link, "slots/"),
        (Fault::Freeze, 0.9, Step::Sync, JOURNAL),
        (Fault::PowerCut, 0.9, Step::Answer, "refusal"),
    ],
    // The late removal of a file whose task is made anew, by a process that then dies.
    &[(Fault::Freeze, 0.5, Step::Rename, "staging"), (Fault::Death, 0.3, Step::Remove, "staging")],
    // A torn run of the index.
    &[(Fault::PowerCut, 0.3, Step::Create, "published"), (Fault::PowerCut, 0.3, Step::Create, "staging")],
];

pub struct Weather {
    ambush: Ambush,
    /// Each fault's chance at any step, and one in how many kinds of step is prone to it.
    rates: Vec<(Fault, f64, u64)>,
    proneness: FixedState,
    /// Faults are far more likely at this kind of file.
    focus: &'static str,
    pub short_transfers: f64,
    pub tuning: Tuning,
    pub sector: usize,
    pub processes: usize,
}

pub fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Which of the store's kinds of file `path` is.
pub fn kind_of(path: &str) -> &str {
    let kinds = ["journal-1.", "journal-", "stub-", "published", "slots/", "large", "index", "staging", "quarantine"];
    match kinds.into_iter().find(|kind| path.contains(kind)) {
        Some("slots/") if path.ends_with(".tmp") => "candidate",
        Some(kind) => kind,
        None if path.ends_with(".json") && !path.contains('/') => "task file",
        None => "other",
    }
}

impl Weather {
    pub fn draw(random: &mut Rng) -> Self {
        let mut rates = vec![(Fault::Switch, one_of(random, &[0.01, 0.1, 0.5]), 8)];
        let others = [Fault::PowerCut, Fault::Death, Fault::Error, Fault::FullDisk, Fault::ClockJump, Fault::Freeze];
        for fault in others {
            if random.bool() || fault == Fault::Freeze {
                let proneness = if fault == Fault::Freeze { &[4, 16, 64][..] } else { &[32, 64, 1 << 20] };
                rates.insert(0, (fault, one_of(random, &[0.001, 0.003, 0.01]), one_of(random, proneness)));
            }
        }
        let ambush = AMBUSHES.get(random.usize(..2 * AMBUSHES.len())).copied().unwrap_or_default();
        if !ambush.is_empty() {
            rates.retain(|(fault, ..)| *fault == Fault::Switch);
        }
        Self {
            ambush,
            rates,
            proneness: FixedState::with_seed(random.u64(..)),
            focus: one_of(
                random,
                &["", "slots/", "slots/", "journal-1.", "journal-", "stub-", "staging", "index", "success"],
            ),
            short_transfers: one_of(random, &[0.0, 0.1, 0.5]),
            tuning: Tuning {
                largest_inline: one_of(random, &[250, 700, 64 << 10]),
                node_bytes: one_of(random, &[60, 400, 2 << 10]),
                first_run: one_of(random, &[1, 6, 64]),
                next_run: one_of(random, &[1, 4, 12]),
                most_heartbeats: one_of(random, &[1, 2_000]),
            },
            sector: one_of(random, &[8, 8, 128, 512]),
            processes: random.usize(1..=5),
        }
    }

    pub fn fault_at(&self, step: Step, path: &str, random: &mut Rng) -> Option<Fault> {
        let kind = if step == Step::Answer { path } else { kind_of(path) };
        let mut ambushes = self.ambush.iter().filter(|ambush| (ambush.2, ambush.3) == (step, kind));
        if let Some((fault, ..)) = ambushes.find(|ambush| random.f64() < ambush.1) {
            return Some(*fault);
        }
        let boost = if kind == self.focus { 20.0 } else { 1.0 };
        let strikes = |&&(fault, chance, proneness): &&(Fault, f64, u64)| {
            let draw = random.f64();
            draw < chance * boost
                || (draw < 0.3 && self.proneness.hash_one((fault, step, kind)).is_multiple_of(proneness))
        };
        self.rates.iter().find(strikes).map(|(fault, ..)| *fault)
    }
}
