//! Runs the production store on a folder in memory, under every fault that a seed draws, and checks each step.
//!
//! `docs/durability.md` says what is injected and what is checked.

mod checker;
mod disk;
mod model;
mod observer;
mod process;
mod readers;
mod run;
pub mod sample;
mod weather;
mod workload;

pub use disk::Disk;
pub use process::{Calm, Process, Step, Surroundings};
pub use readers::Reader;
pub use run::{Statistics, simulate};
