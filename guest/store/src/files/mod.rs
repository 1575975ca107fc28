//! The readable file of each task. It follows the journal, and is believed only where there is no journal.

pub mod adopt;
pub mod format;
pub mod judge;
pub mod publish;
pub mod staging;

/// More than a task can take up, even with every character escaped.
pub const LARGEST_FILE: usize = 64 << 20;
