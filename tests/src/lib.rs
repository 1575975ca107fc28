//! What the integration tests and the benchmark share: scratch projects, and the programs to run in them.

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingExamples;

mod mcp;
mod postgres;
mod programs;
mod project;

pub use self::postgres::{PASSWORD, Postgres};
pub use mcp::McpServer;
pub use programs::{
    Background, Ran, binary, component_file, git, invoke, native, node, python, repository, run, stock, wasmtime,
};
pub use project::Project;
use taskstore::{Error, ErrorCode, TaskId, reply::TaskList};

/// The error of a request that must be refused with `code`.
#[track_caller]
pub fn refused<T: std::fmt::Debug>(outcome: taskstore::Result<T>, code: ErrorCode) -> Error {
    let error = outcome.expect_err("the request must be refused");
    assert_eq!(error.code, code, "{error:?}");
    assert!(!error.message.is_empty() && !error.hint.is_empty(), "{error:?}");
    error
}

/// The ids in a list that must have been read.
#[track_caller]
pub fn ids(list: taskstore::Result<TaskList>) -> Vec<TaskId> {
    list.unwrap().tasks.into_iter().map(|task| task.stored.id).collect()
}

/// Waits for another thread or process to bring something about. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = std::time::Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 120, "gave up waiting until {what}");
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
}
