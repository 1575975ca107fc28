//! How long a writer keeps its turn.
//!
//! Taking a turn costs a round trip, and after another's commit so does each look-up. So a client that makes one change
//! after another without a pause keeps its turn for a moment, in which each change is a single round trip.

use std::time::{Duration, Instant};

/// A client that comes back sooner than this has not paused.
const PAUSE: Duration = Duration::from_millis(1);
/// More changes in a row than an agent makes between two pieces of work.
const BURST: u32 = 4;
const LONGEST_TURN: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Pace {
    last_commit: Option<Instant>,
    /// How many changes have followed each other without a pause.
    streak: u32,
}

impl Pace {
    pub fn note_start(&mut self) {
        let has_paused = self.has_paused();
        (self.streak, self.last_commit) = (if has_paused { 0 } else { self.streak.saturating_add(1) }, None);
    }

    pub fn note_commit(&mut self) {
        self.last_commit = Some(Instant::now());
    }

    pub fn has_paused(&self) -> bool {
        self.last_commit.is_none_or(|commit| commit.elapsed() >= PAUSE)
    }

    /// Whether to keep a turn that has come at `start`.
    pub fn keeps_turn(&self, start: Instant) -> bool {
        self.streak >= BURST && start.elapsed() < LONGEST_TURN
    }

    /// When to see whether the client has paused. It stays the same for a while, so that no timer is set for each change.
    pub fn next_look(start: Instant) -> Instant {
        let interval = 3 * PAUSE;
        start + interval * (start.elapsed().div_duration_f64(interval) as u32 + 1)
    }
}
