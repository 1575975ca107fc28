//! The first process behind the wall. It tries the wall, starts the command, passes signals on, and reports how the
//! command ended. If its parent dies it kills the command, with or without a wall.

use std::ffi::OsString;
use std::io::Read;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs, io, thread};

use rustix::fs::Access;
use rustix::io::{Errno, FdFlags};
use rustix::process::{self, Pid, Signal, WaitOptions};
use serde::{Deserialize, Serialize};

use super::{PASSED_SIGNALS, protocol};

/// The parent sends one byte for each order: this one, or a signal's number.
pub const STOP: u8 = 0;
/// Between asking a command to end and killing it.
const GRACE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Keep {
    /// The inherited socket to the parent.
    #[arg(long)]
    line: RawFd,
    #[arg(long)]
    batch: bool,
    #[arg(long)]
    nohup: bool,
    /// The store, if it is to be read-only.
    #[arg(long)]
    walled: Option<PathBuf>,
    /// Without a command, only the wall is tried.
    #[arg(last = true)]
    command: Vec<OsString>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    NoWall(String),
    NotStarted {
        cause: String,
        is_missing: bool,
    },
    /// With its status as `wait` gives it.
    Ended(i32),
}

impl Keep {
    pub fn run(self) -> io::Result<()> {
        #[expect(unsafe_code, reason = "the parent opened this descriptor for the keeper alone")]
        let line = Arc::new(unsafe { UnixStream::from_raw_fd(self.line) });
        rustix::io::fcntl_setfd(&line, FdFlags::CLOEXEC)?;
        let report = match self.walled.as_deref().and_then(breach) {
            Some(breach) => Report::NoWall(breach),
            None => self.keep(line.clone())?,
        };
        protocol::send(&*line, &report)
    }

    fn keep(&self, line: Arc<UnixStream>) -> io::Result<Report> {
        let Some((program, arguments)) = self.command.split_first() else { return Ok(Report::Ended(0)) };
        // Handled instead of ignored, because the command would inherit being deaf.
        for signal in PASSED_SIGNALS.into_iter().filter(|&signal| signal != libc::SIGHUP || !self.nohup) {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        let mut command = Command::new(program);
        if self.batch {
            command.process_group(0);
            #[cfg(target_os = "linux")]
            process::set_child_subreaper(Some(process::getpid()))?;
        }
        let child = match command.args(arguments).spawn() {
            Ok(child) => Pid::from_child(&child),
            Err(cause) => {
                let is_missing = cause.kind() == io::ErrorKind::NotFound;
                return Ok(Report::NotStarted {
                    cause: format!("Cannot start {}: {cause}", program.display()),
                    is_missing,
                });
            }
        };
        let kill = if self.batch { process::kill_process_group } else { process::kill_process };
        thread::spawn(move || {
            obey(&line, |signal| _ = kill(child, signal));
            // The command itself too, in case it has left its group.
            _ = (kill(child, Signal::KILL), process::kill_process(child, Signal::KILL));
        });
        // Orphans become the keeper's children, and are reaped along the way.
        let status = loop {
            match process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == child => break status,
                Ok(_) | Err(Errno::INTR) => {}
                Err(cause) => return Err(cause.into()),
            }
        };
        if self.batch {
            _ = kill(child, Signal::KILL);
            kill_orphans();
        }
        Ok(Report::Ended(status.as_raw()))
    }
}

/// Passes signals on, and returns when the command is to be killed.
fn obey(mut line: &UnixStream, send: impl Fn(Signal)) {
    let mut order = [0];
    while line.read_exact(&mut order).is_ok() {
        if order == [STOP] {
            send(Signal::TERM);
            return thread::sleep(GRACE);
        }
        Signal::from_named_raw(order[0].into()).into_iter().for_each(&send);
    }
}

/// Ends what has left the command's group. Behind the wall on Linux, the end of the keeper would do that too.
fn kill_orphans() {
    let children = format!("/proc/self/task/{}/children", std::process::id());
    loop {
        let orphans = fs::read_to_string(&children).unwrap_or_default();
        let orphans = orphans.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?));
        let killed: Vec<Pid> = orphans.filter(|&pid| process::kill_process(pid, Signal::KILL).is_ok()).collect();
        if killed.is_empty() {
            return;
        }
        killed.into_iter().for_each(|pid| _ = process::waitpid(Some(pid), WaitOptions::empty()));
    }
}

/// What can be written although it must not be.
fn breach(store: &Path) -> Option<String> {
    let trial = store.join(format!(".trial-{}", std::process::id()));
    match fs::File::create_new(&trial).map_err(|cause| (cause.kind(), cause)) {
        Err((io::ErrorKind::ReadOnlyFilesystem | io::ErrorKind::PermissionDenied, _)) => {
            let binary = env::current_exe().ok().filter(|binary| rustix::fs::access(binary, Access::WRITE_OK).is_ok());
            binary.map(|binary| format!("{} can still be written", binary.display()))
        }
        Err((_, cause)) => Some(format!("a trial write in {} proved nothing: {cause}", store.display())),
        Ok(_) => {
            fs::remove_file(trial).ok();
            Some(format!("a trial write in {} succeeded", store.display()))
        }
    }
}
