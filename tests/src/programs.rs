use std::ffi::OsStr;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

/// The `taskstore` binary of the same build as the running test.
pub fn binary() -> PathBuf {
    let binary = env::current_exe().unwrap().ancestors().nth(2).unwrap().join("taskstore");
    assert!(binary.exists(), "{} is not built; run `make test`", binary.display());
    binary
}

/// `taskstore.wasm`, as the binary writes it, and already in wasmtime's cache.
pub fn component_file() -> &'static Path {
    static FILE: LazyLock<PathBuf> = LazyLock::new(|| {
        let file = binary().with_file_name("taskstore-under-test.wasm");
        let private = file.with_extension(std::process::id().to_string());
        run(Command::new(binary()).args(["component", "-o"]).arg(&private)).expect(0);
        fs::rename(private, &file).unwrap();
        run(wasmtime(&env::temp_dir()).arg(&file).arg("--version")).expect(0);
        file
    });
    &FILE
}

/// A command in `folder` that no `TASKSTORE_` variable of the developer's reaches.
fn isolated(program: impl AsRef<OsStr>, folder: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TASKSTORE_")) {
        command.env_remove(name);
    }
    command.current_dir(folder).env("USER", "tester").env("XDG_STATE_HOME", folder.join("state")).stdin(Stdio::null());
    command
}

/// `wasmtime run`, with the stock command line that `make test` installs.
pub fn wasmtime(folder: &Path) -> Command {
    let mut command = isolated(env::var_os("WASMTIME").unwrap_or_else(|| "wasmtime".into()), folder);
    command.arg("run");
    command
}

/// The native binary, in `folder`.
pub fn native(folder: &Path) -> Command {
    isolated(binary(), folder)
}

/// The component under stock wasmtime, on the `.tasks` in `folder`.
pub fn stock(folder: &Path) -> Command {
    let mut command = wasmtime(folder);
    command.args(["--env", "USER", "--dir", ".tasks"]).arg(component_file());
    command
}

/// What a typed function of the component answers under stock wasmtime, on the `.tasks` in `folder`.
#[track_caller]
pub fn invoke(folder: &Path, call: &str) -> String {
    run(wasmtime(folder).args(["--dir", ".tasks", "--invoke", call]).arg(component_file())).expect(0).out
}

/// The output of a git command that must succeed, with none of the developer's settings.
#[track_caller]
pub fn git(folder: &Path, line: &str) -> String {
    let settings = ["user.name=test", "user.email=test@example.com", "protocol.file.allow=always", "pull.rebase=false"];
    let mut git = isolated("git", folder);
    git.env("GIT_CONFIG_GLOBAL", "/dev/null").args(settings.into_iter().flat_map(|setting| ["-c", setting]));
    run(git.args(line.split(' '))).expect(0).out
}

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join(path)
}

/// Python in `folder`, with the package as `make packages` leaves it.
pub fn python(folder: &Path) -> Command {
    let mut command = isolated(repository("tests/clients/.venv/bin/python"), folder);
    command.env("PYTHONPATH", repository("host/python/src"));
    command
}

/// Node in `folder`. A script finds the package if it lies in `tests/clients`.
pub fn node(folder: &Path) -> Command {
    isolated("node", folder)
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Ran {
    match command.output() {
        Ok(output) => output.into(),
        Err(cause) => panic!("cannot start {command:?}: {cause}; `make test` installs what the tests need"),
    }
}

/// A process in the background. Dropping it kills it.
pub struct Background(Option<Child>);

impl Background {
    /// Starts `command`, and keeps its output.
    pub fn start(command: &mut Command) -> Self {
        Self(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
    }

    /// Waits for its end.
    pub fn finish(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            child.kill().and_then(|()| child.wait()).unwrap();
        }
    }
}

/// What a finished process left.
#[derive(Debug)]
pub struct Ran {
    /// Its exit status, unless a signal ended it.
    pub status: Option<i32>,
    /// The signal that ended it.
    pub signal: Option<i32>,
    /// Its standard output.
    pub out: String,
    /// Its standard error.
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            signal: output.status.signal(),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }
}

impl Ran {
    /// Insists on an exit status.
    #[track_caller]
    pub fn expect(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "{self:?}");
        self
    }

    /// Standard output, which must be one JSON object.
    #[track_caller]
    pub fn json(&self) -> Value {
        let value: Option<Value> = serde_json::from_str(&self.out).ok();
        value.filter(Value::is_object).unwrap_or_else(|| panic!("not one JSON object: {self:?}"))
    }
}
