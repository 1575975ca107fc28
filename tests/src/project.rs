use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde_json::Value;
use taskstore::{Builder, Role, Store, Timestamp};
use tempfile::TempDir;

use crate::{Ran, native, run};

/// A scratch repository. Its library handles share a clock that moves only when told to.
pub struct Project {
    _scratch: TempDir,
    root: PathBuf,
    seconds: Arc<AtomicU64>,
    /// Where the store is, if not in the folder.
    url: Option<String>,
}

impl Default for Project {
    fn default() -> Self {
        Self::new()
    }
}

impl Project {
    /// A project with no store yet. If `TEST_DATABASE` has the start of a URL, its store will be there.
    pub fn new() -> Self {
        Self::at(std::env::var("TEST_DATABASE").ok().map(|start| format!("{start}{}", fastrand::u64(..))))
    }

    /// A project whose handles and commands use the store at `url`, or else its folder.
    pub fn at(url: Option<String>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("project");
        // Stops discovery from wandering above the scratch folder.
        fs::create_dir_all(root.join(".git")).unwrap();
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
        Self { _scratch: scratch, root, seconds: Arc::new(now.into()), url }
    }

    /// The project's folder.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The store's folder.
    pub fn tasks(&self) -> PathBuf {
        self.root.join(".tasks")
    }

    /// The store's journal.
    pub fn journal(&self) -> PathBuf {
        self.tasks().join(".store/journal-1.jsonl")
    }

    /// A handle on this project's clock, with a token of its own and no renewals in the background.
    pub fn builder(&self, agent: &str) -> Builder {
        let seconds = self.seconds.clone();
        let clock = move || SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.load(Ordering::SeqCst));
        let builder =
            self.url.as_ref().map_or_else(|| Store::builder(self.tasks()), |url| Store::connect(url).unwrap());
        builder.agent(agent).clock(clock).renew_leases(false)
    }

    /// A new handle with the operator role.
    pub fn operator(&self) -> Store {
        self.builder("operator").open().unwrap()
    }

    /// A new handle with the worker role.
    pub fn worker(&self, agent: &str) -> Store {
        self.builder(agent).role(Role::Worker).open().unwrap()
    }

    /// A new handle with the reviewer role.
    pub fn reviewer(&self, agent: &str) -> Store {
        self.builder(agent).role(Role::Reviewer).open().unwrap()
    }

    /// Moves the clock on.
    pub fn advance(&self, seconds: u64) {
        self.seconds.fetch_add(seconds, Ordering::SeqCst);
    }

    /// The time `seconds` from now.
    pub fn after(&self, seconds: u32) -> Option<Timestamp> {
        Some(Timestamp::from_unix_millis(self.seconds.load(Ordering::SeqCst) as i64 * 1_000).plus_seconds(seconds))
    }

    /// The native binary, on this project's store.
    pub fn native(&self) -> std::process::Command {
        self.on_store(native(&self.root))
    }

    /// Makes `command`, and the commands that it starts, find this project's store.
    pub fn on_store(&self, mut command: std::process::Command) -> std::process::Command {
        command.envs(self.url.iter().map(|url| ("TASKSTORE_DB", url)));
        command
    }

    /// Runs the native binary. `line` is split as a shell would split it.
    #[track_caller]
    pub fn cli(&self, line: &str) -> Ran {
        run(self.native().args(shlex::split(line).unwrap()))
    }

    /// The native binary with the arguments in `line`, and then `-- sh -c SCRIPT`.
    pub fn with_script(&self, line: &str, script: &str) -> std::process::Command {
        let mut command = self.native();
        command.args(shlex::split(line).unwrap()).args(["--", "sh", "-c", script]);
        command
    }

    /// The text of a file in the project, once another process has written a line there.
    #[track_caller]
    pub fn await_file(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.root.join(name)).unwrap_or_default();
        crate::eventually(&format!("{name} is written"), || read().ends_with('\n'));
        read()
    }

    /// The JSON of a command that must succeed.
    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        self.cli(&format!("--json {line}")).expect(0).json()
    }

    /// A task's file, parsed.
    #[track_caller]
    pub fn task_file(&self, id: &str) -> Value {
        serde_json::from_slice(&fs::read(self.tasks().join(format!("{id}.json"))).unwrap()).unwrap()
    }

    /// Every file at or below `folder` in the store, with its bytes.
    pub fn files(&self, folder: &str) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        let mut paths = vec![self.tasks().join(folder)];
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            } else if path.exists() {
                files.insert(path.clone(), fs::read(path).unwrap());
            }
        }
        files
    }
}
