//! Doctor and prune: what reads a whole store, and writes a new journal for it.

mod compaction;
mod doctor;
mod leftovers;
mod prune;
mod recovery;
mod survey;

pub use prune::half_pruned;
