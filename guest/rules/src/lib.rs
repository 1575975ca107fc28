//! The rules of taskstore: what a task is, when it may start, and who may change it.
//!
//! Nothing here does I/O. [`decide`] takes a [`Request`], a [`View`] of the tasks, the time and a source of
//! randomness, and returns a [`Reply`] with the changes to commit.

pub mod batch;
mod caller;
mod draft;
mod error;
mod id;
pub mod json;
pub mod limits;
mod operations;
mod permission;
pub mod readiness;
mod record;
pub mod reply;
pub mod request;
mod task;
mod text;
mod time;
pub mod view;
mod vocabulary;
mod wait_graph;
pub mod waiting;
mod work;

pub use caller::{Caller, Origin, Role};
pub use draft::Change;
pub use error::{Details, Error, ErrorCode, Result};
pub use id::TaskId;
pub use operations::{Context, Decision, decide};
pub use record::{Custody, Digest, Holder, Imported, Record};
pub use task::{SCHEMA_VERSION, State, Status, StoredTask, Task};
pub use text::{some_of, tally};
pub use time::Timestamp;
pub use view::View;
pub use vocabulary::{Operation, Reply, Request};
