//! Host integration tests, against the real component. One binary, because each one links wasmtime.

mod claims;
mod clones;
mod command_line;
mod concurrency;
mod confinement;
mod defining;
mod discovery;
mod doctor;
mod documents;
mod exec;
mod fixture;
mod foreign_folders;
mod glance;
mod help;
mod hosts;
mod import_formats;
mod index;
mod journal;
mod library;
mod lifecycle;
mod limits;
mod mcp;
mod mcp_clients;
mod model;
mod packages;
mod plan_files;
mod plans;
mod postgres;
mod postgres_faults;
mod postgres_turns;
mod prune;
mod queries;
mod reimports;
mod roles;
mod runner;
mod samples;
mod sandbox;
mod settling;
mod setup;
mod stock_wasmtime;
mod subtasks;
mod task_files;
mod tool_calls;
mod tool_definitions;
mod waking;

/// What nearly every test uses.
mod prelude {
    pub use std::fs;

    pub use serde_json::{Value, json};
    pub use taskstore::ErrorCode::*;
    pub use taskstore::request::*;
    pub use taskstore::{State, Status, Store};
    pub use taskstore_tests::*;

    pub const NONE: [&str; 0] = [];

    /// A task whose subject is its id.
    pub fn task(id: &str) -> NewTask {
        NewTask::new(id).id(id)
    }

    /// A project with these tasks, made by the operator whose handle comes with it.
    pub fn project_with(tasks: impl IntoIterator<Item = NewTask>) -> (Project, Store) {
        let project = Project::new();
        let operator = project.operator();
        operator.plan(Plan::new(tasks)).unwrap();
        operator.flush();
        (project, operator)
    }

    /// Claims and completes a task, and returns what that unblocked.
    #[track_caller]
    pub fn finish(store: &Store, id: &str) -> Vec<taskstore::TaskId> {
        store.claim(id).unwrap();
        store.complete(id).unwrap().unblocked
    }

    #[track_caller]
    pub fn state(store: &Store, id: &str) -> State {
        store.show(id).unwrap().state
    }
}
