//! Makes the decisions of `taskstore-rules` durable.
//!
//! One transaction loop runs over a log. [`FolderStore`] gives it a journal in a [`Folder`], and keeps an index and
//! one readable file for each task beside that. [`database::DatabaseStore`] gives it a host's tables. Everything from
//! outside comes through a trait, so that the simulation can run this same code on a substitute folder and clock.

mod commit;
pub mod database;
mod engine;
mod files;
mod folder;
mod folder_store;
mod history;
mod index;
mod journal;
mod layout;
mod log;
mod machine;
mod reads;
mod seal;
mod state;
mod table;
mod upkeep;
mod watermark;

pub use folder::{Access, File, FileStatus, Folder};
pub use folder_store::FolderStore;
pub use machine::{Machine, Safeguard, Tuning};
