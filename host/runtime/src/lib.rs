//! A durable task graph for AI agents.
//!
//! A [`Store`] keeps tasks in a folder that any number of processes can share. Dependencies decide what may start,
//! a lease and a secret token decide who may continue, and a checkpoint tells a successor where to pick up. The
//! rules run in an embedded WebAssembly component, which can reach that folder and nothing else.
//!
//! ```
//! use taskstore::request::{Checkpoint, Claim, Complete, NewTask};
//! use taskstore::{ErrorCode, Store};
//!
//! # let project = tempfile::tempdir()?;
//! # let folder = project.path().join(".tasks");
//! let store = Store::builder(&folder).agent("backend").open()?;
//! store.create(NewTask::new("Design the schema").id("schema"))?;
//! store.create(NewTask::new("Build the API").id("api").blocked_by(["schema"]))?;
//!
//! let task = store.claim(Claim::new())?.task;
//! assert_eq!(task.id, "schema");
//! assert_eq!(store.claim("api").unwrap_err().code, ErrorCode::Blocked);
//!
//! store.checkpoint(Checkpoint::new(&task.id, "Tables done; indexes next").artifacts(["schema.sql"]))?;
//! let done = store.complete(Complete::new(&task.id).result("Three tables"))?;
//! assert_eq!(done.unblocked, ["api"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builder;
mod code;
mod connection;
mod folder;
mod instance;
mod place;
#[cfg(feature = "postgres")]
mod postgres;
#[doc(hidden)]
pub mod sandbox;
mod store;
mod watch;

pub use builder::{Builder, new_token};
pub use store::Store;
pub use taskstore_rules::{
    Caller, Details, Error, ErrorCode, Operation, Origin, Reply, Request, Result, Role, State, Status, StoredTask,
    Task, TaskId, Timestamp, limits, reply, request, waiting,
};
pub use taskstore_tools as tools;
pub use watch::Watch;

/// `taskstore.wasm`: the component that a [`Store`] runs, for loading in any other host.
pub static COMPONENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/taskstore_component.wasm"));
