//! Starts a keeper behind the wall, and listens to it.

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use libc::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int};
use taskstore::{Error, Result};

use super::keeper::{Report, STOP};
use super::wall::{Wall, no_wall};
use super::{protocol, rendezvous};
use crate::discovery;

/// Signals that are meant for the command, and must not end the processes between it and its parent.
pub const PASSED_SIGNALS: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Those of `signals` to catch. Under `nohup` a hangup stays ignored, or a run would end at logout.
pub fn caught(signals: &[c_int]) -> Vec<c_int> {
    signals.iter().copied().filter(|&signal| signal != SIGHUP || !ignores_hangups()).collect()
}

#[expect(unsafe_code, reason = "the standard library cannot tell")]
fn ignores_hangups() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and without a new action the call changes nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub struct Launcher {
    /// `None` for a store in a database.
    store: Option<PathBuf>,
    binary: PathBuf,
    wall: Option<Wall>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// The command shares the parent's terminal.
    Foreground,
    /// It has none, and nothing that it starts outlives it.
    Batch,
}

pub struct Running {
    keeper: Child,
    line: Arc<UnixStream>,
}

/// Reaches a running command from another thread.
pub struct Remote(Arc<UnixStream>);

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    NotStarted { error: Error, is_missing: bool },
}

impl Launcher {
    /// Proves the wall, unless there is to be none.
    pub fn new(store: Option<&Path>, wall: Option<Wall>) -> Result<Self> {
        let lost = |cause| Error::unavailable(format_args!("Cannot locate the store or this program: {cause}"), false);
        let binary = env::current_exe().and_then(|binary| binary.canonicalize()).map_err(lost)?;
        let launcher = Self { store: store.map(Path::canonicalize).transpose().map_err(lost)?, binary, wall };
        if launcher.wall.is_some() {
            let folder = rendezvous::make().map_err(no_wall)?;
            let mut trial = launcher.start(&[], folder.path(), Mode::Batch, |keeper| {
                keeper.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped());
            })?;
            let complaint = trial.keeper.stderr.take().and_then(|it| io::read_to_string(it).ok()).unwrap_or_default();
            trial.wait(None).map_err(|error| if complaint.is_empty() { error } else { no_wall(complaint.trim()) })?;
        }
        Ok(launcher)
    }

    /// Starts `command`, with the socket in `socket_folder`. The calling thread must be the one that waits for it:
    /// bubblewrap ends the command when that thread ends.
    pub fn start(
        &self,
        command: &[OsString],
        socket_folder: &Path,
        mode: Mode,
        configure: impl FnOnce(&mut Command),
    ) -> Result<Running> {
        let failed = |cause| Error::unavailable(format_args!("Cannot start a process: {cause}"), false);
        let (line, keepers_line) = UnixStream::pair().map_err(failed)?;
        let mut keeper = self.behind_wall(socket_folder);
        keeper.args(["keep", "--line", &keepers_line.as_raw_fd().to_string()]);
        keeper.args((mode == Mode::Batch).then_some("--batch"));
        keeper.args(ignores_hangups().then_some("--nohup"));
        if let Some(store) = self.store.as_ref().filter(|_| self.wall.is_some()) {
            keeper.arg("--walled").arg(store);
        }
        keeper.arg("--").args(command);

        keeper.env_remove("TASKSTORE_AGENT").env_remove("TASKSTORE_TOKEN").env_remove("TASKSTORE_ROLE");
        match &self.store {
            Some(store) => keeper.env("TASKSTORE_DIR", store),
            None => keeper.env_remove("TASKSTORE_DIR").env_remove("PGPASSWORD"),
        };
        keeper.env_remove("TASKSTORE_DB").env(rendezvous::VARIABLE, socket_folder.join(rendezvous::SOCKET));
        if discovery::on_path("taskstore").is_none() {
            let path = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
            let extended = env::join_paths(env::split_paths(&path).chain(self.binary.parent().map(Path::to_owned)));
            keeper.env("PATH", extended.unwrap_or(path));
        }
        configure(&mut keeper);
        detach(&mut keeper, &keepers_line, mode);
        Ok(Running { keeper: keeper.spawn().map_err(failed)?, line: Arc::new(line) })
    }

    fn behind_wall(&self, socket_folder: &Path) -> Command {
        let Some(wall) = &self.wall else { return Command::new(&self.binary) };
        let mut command = wall
            .around(&self.store.iter().chain([&self.binary]).map(PathBuf::as_path).collect::<Vec<_>>(), socket_folder);
        command.arg(&self.binary);
        command
    }
}

/// Hands the keeper its `line`, and makes it deaf to signals for the command.
#[expect(unsafe_code, reason = "the standard library has no other way to do either")]
fn detach(keeper: &mut Command, line: &UnixStream, mode: Mode) {
    let line = line.as_raw_fd();
    let prepare = move || {
        // SAFETY: the caller keeps `line` open until the process has been started.
        rustix::io::fcntl_setfd(unsafe { BorrowedFd::borrow_raw(line) }, rustix::io::FdFlags::empty())?;
        for signal in PASSED_SIGNALS {
            // SAFETY: ignoring a signal installs no handler.
            unsafe { libc::signal(signal, libc::SIG_IGN) };
        }
        if mode == Mode::Batch {
            rustix::process::setsid()?;
        }
        Ok(())
    };
    // SAFETY: `prepare` makes only system calls that are allowed between fork and exec.
    unsafe { keeper.pre_exec(prepare) };
}

impl Running {
    pub fn remote(&self) -> Remote {
        Remote(self.line.clone())
    }

    /// Waits until the command and its keeper have ended, and stops them after `timeout`.
    pub fn wait(mut self, timeout: Option<Duration>) -> Result<Ending> {
        let mut input = BufReader::new(&*self.line);
        let is_late = |cause: io::Error| matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut);
        self.line.set_read_timeout(timeout).ok();
        let timed_out = loop {
            match input.fill_buf() {
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                filled => break filled.is_err_and(is_late),
            }
        };
        self.line.set_read_timeout(None).ok();
        if timed_out {
            self.remote().stop();
        }
        let report = protocol::receive(input, 1 << 20);
        match (report, self.keeper.wait()) {
            _ if timed_out => Ok(Ending::TimedOut),
            (Ok(Report::Ended(status)), _) => Ok(Ending::Exited(ExitStatus::from_raw(status))),
            (Ok(Report::NotStarted { cause, is_missing }), _) => {
                let error = Error::invalid("command", format!("{cause}."), "Name a program after --.");
                Ok(Ending::NotStarted { error, is_missing })
            }
            (Ok(Report::NoWall(cause)), _) => Err(no_wall(cause)),
            // Someone has killed the keeper, and the command with it.
            (Err(_), Ok(status)) if status.code().is_none_or(|code| code > 128) => Ok(Ending::Exited(status)),
            (Err(_), _) => Err(no_wall("the sandbox did not start")),
        }
    }
}

impl Remote {
    pub fn signal(&self, signal: c_int) {
        // A command that has ended needs no signal.
        (&*self.0).write_all(&[signal as u8]).ok();
    }

    /// Asks the command to end, and kills it if it does not.
    pub fn stop(&self) {
        self.signal(STOP.into());
    }
}
