//! Makes the decisions of `taskstore-rules` durable.
//!
//! One transaction loop runs over a log. [`FolderStore`] gives it a journal in a [`Folder`], and keeps one readable
//! file for each task beside that. Everything from outside comes through a trait, so that tests can run this same
//! code on a substitute folder and clock.

mod commit;
mod engine;
mod files;
mod folder;
mod folder_store;
mod history;
mod journal;
mod layout;
mod log;
mod reads;
mod table;
mod watermark;

use std::time::Duration;

pub use folder::{Access, File, Folder};
pub use folder_store::FolderStore;
use taskstore_rules::Timestamp;

/// The clock and the randomness of the machine that the store runs on.
pub trait Machine {
    /// The time of day.
    fn now(&self) -> Timestamp;

    /// A number that nobody can predict.
    fn random(&self) -> u64;

    /// Blocks for `duration`.
    fn sleep(&self, duration: Duration);
}
