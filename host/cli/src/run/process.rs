//! One process of a job, with its input, its log and the tail of its output.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::path::Path;
use std::process::ExitStatus;
use std::sync::Mutex;
use std::thread;

use taskstore::{Error, Result, TaskId};

use super::Runner;
use crate::confine::{Ending, Mode, Remote, Socket, lock};

const TAIL_BYTES: usize = 8 << 10;

/// Stops every process of a job, also those that it starts later.
#[derive(Default)]
pub struct Stopper(Mutex<(bool, Vec<Remote>)>);

impl Stopper {
    pub fn stop(&self) {
        let (is_stopped, remotes) = &mut *lock(&self.0);
        *is_stopped = true;
        remotes.drain(..).for_each(|remote| remote.stop());
    }

    pub fn is_stopped(&self) -> bool {
        lock(&self.0).0
    }

    fn enlist(&self, remote: Remote) {
        match &mut *lock(&self.0) {
            (true, _) => remote.stop(),
            (false, remotes) => remotes.push(remote),
        }
    }
}

pub struct Process<'a> {
    pub command: &'a [OsString],
    pub task: &'a TaskId,
    pub input: Vec<u8>,
    pub socket: &'a Socket,
    pub log: &'a Path,
}

pub struct Output {
    /// `None` after a time-out.
    status: Option<ExitStatus>,
    pub tail: String,
}

impl Output {
    pub fn is_success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    pub fn ending(&self) -> String {
        self.status.map_or_else(|| "timed out".to_owned(), |status| status.to_string())
    }
}

impl Process<'_> {
    /// Returns once the process and all that it started have ended. An error is the runner's, not the task's.
    pub fn run(self, runner: &Runner, stopper: &Stopper) -> Result<Output> {
        let failed = |cause| Error::unavailable(format_args!("Cannot log to {}: {cause}", self.log.display()), false);
        let log = File::options().create(true).append(true).open(self.log).map_err(failed)?;
        // A pipe and not the file itself, which a script's `> /dev/stderr` would truncate.
        let ((output, out), (input, mut feed)) = (io::pipe().map_err(failed)?, io::pipe().map_err(failed)?);
        let err = out.try_clone().map_err(failed)?;
        let running = runner.launcher.start(self.command, self.socket.folder(), Mode::Batch, |command| {
            command.env("TASKSTORE_TASK", self.task.as_str()).stdin(input).stdout(out).stderr(err);
        })?;
        stopper.enlist(running.remote());
        // A worker need not read its input.
        thread::spawn(move || feed.write_all(&self.input).ok());
        let copying = thread::spawn(move || copy(output, log));

        let ending = running.wait(runner.timeout())?;
        let tail = copying.join().unwrap_or_default();
        match ending {
            Ending::Exited(status) => Ok(Output { status: Some(status), tail }),
            Ending::TimedOut => Ok(Output { status: None, tail }),
            Ending::NotStarted { error, .. } => Err(error),
        }
    }
}

/// Returns the tail.
fn copy(mut output: PipeReader, mut log: File) -> String {
    let (mut tail, mut is_cut, mut chunk) = (VecDeque::new(), false, vec![0; 64 << 10]);
    loop {
        let count = match output.read(&mut chunk) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(count) => count,
        };
        // On a full disk the output must still be drained, or the worker would hang.
        log.write_all(&chunk[..count]).ok();
        tail.extend(&chunk[..count]);
        is_cut |= tail.drain(..tail.len().saturating_sub(TAIL_BYTES)).len() > 0;
    }
    let tail = String::from_utf8_lossy(tail.make_contiguous());
    if is_cut {
        format!("…{}", tail.trim_start_matches(char::REPLACEMENT_CHARACTER).trim_end())
    } else {
        tail.trim().to_owned()
    }
}
