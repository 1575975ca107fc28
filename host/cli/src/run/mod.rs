//! `taskstore run`: works through the graph, with one confined command for each task.

mod handover;
mod job;
mod process;
mod progress;
mod scheduler;
mod summary;
mod verify;

use std::env;
use std::fs::DirBuilder;
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use taskstore::{Error, Result, Store, Timestamp};
use taskstore_commands::{Console, Exit, Options};

use self::scheduler::Scheduler;
use crate::confine::{Confined, Launcher};

#[derive(clap::Args)]
pub struct Run {
    /// How many tasks to work on at a time
    #[arg(short, long, value_name = "N", default_value = "1")]
    jobs: NonZeroUsize,
    /// Only tasks with this label
    #[arg(long)]
    label: Option<String>,
    /// A shell command that must pass before a task is completed
    #[arg(long, value_name = "CMD", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    verify: Option<String>,
    /// How often to try a failed task again, within its maxAttempts
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// Stop a worker or a verification that takes longer, and fail its task
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    /// Wait for new tasks instead of ending
    #[arg(long)]
    watch: bool,
    /// How long its claims outlast the runner if that is killed, from 30 to 3600
    #[arg(long, value_name = "SECONDS", default_value_t = 30)]
    lease: u32,
    /// Where to keep each worker's output [default: under ~/.local/state/taskstore]
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
    #[command(flatten)]
    confined: Confined,
}

/// What all jobs of one run share.
struct Runner {
    settings: Run,
    store: Arc<Store>,
    launcher: Launcher,
    logs: PathBuf,
}

impl Run {
    pub fn run(self, options: &Options, console: &mut Console<'_>) -> Result<u8> {
        let (store, _, launcher) = self.confined.prepare(options)?;
        let logs = self.logs.clone().unwrap_or_else(default_logs);
        let runner = Arc::new(Runner { settings: self, store, launcher, logs });
        let outcome = Scheduler::new(runner.clone()).and_then(Scheduler::drain);
        runner.store.flush();
        runner.store.take_warnings().iter().for_each(|warning| console.warn(warning));

        let (summary, signal) = outcome?;
        let printed = console.done(&summary, &summary.lines());
        Ok(match signal {
            Some(signal) => 128 + signal as u8,
            None if summary.is_success() => printed as u8,
            None => Exit::Refused as u8,
        })
    }
}

impl Runner {
    fn timeout(&self) -> Option<Duration> {
        self.settings.timeout.map(|seconds| Duration::from_secs(seconds.get().into()))
    }

    /// Makes the folder for logs, which may hold whatever a worker has seen.
    fn make_logs(&self) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.logs).map_err(|cause| {
            Error::invalid(
                "logs",
                format!("Cannot make {}: {cause}.", self.logs.display()),
                "Name another with --logs.",
            )
        })
    }
}

/// Outside the project, where logs would end up in commits, and outside the store, which only the store writes.
fn default_logs() -> PathBuf {
    let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let state = state.or_else(|| Some(env::home_dir()?.join(".local/state"))).unwrap_or_else(env::temp_dir);
    let millis = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let start = Timestamp::from_unix_millis(millis as i64).to_string().replace(':', "-");
    state.join("taskstore").join(format!("{start}-{}", std::process::id()))
}
