use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use taskstore_rules::waiting::{POLL_INTERVAL, Waiter};

/// Timers stand still while a machine sleeps, and leases do not.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// Waits for a store to change, without polling.
///
/// ```
/// use std::time::Duration;
///
/// # let project = tempfile::tempdir()?;
/// # let folder = project.path().join(".tasks");
/// # let store = taskstore::Store::open(&folder)?;
/// # let writer = taskstore::Store::open(&folder)?;
/// # std::thread::spawn(move || writer.create("Some work"));
/// let mut watch = store.watch();
/// while store.status()?.total == 0 {
///     watch.wait(Duration::MAX);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Watch {
    source: Box<dyn Source>,
    start: Instant,
}

/// What tells of changes.
pub(crate) trait Source: Send {
    fn wait(&mut self, at_most: Duration);
}

impl Watch {
    /// Watches the store in `folder`, which need not exist yet. It costs nothing until the first wait.
    pub fn new(folder: &Path) -> Self {
        Self::on(FileEvents { journal_folder: folder.join(".store"), armed: None })
    }

    pub(crate) fn on(source: impl Source + 'static) -> Self {
        Self { source: Box::new(source), start: Instant::now() }
    }

    /// Blocks until the store may have changed since this last returned, or for `at_most`. It can return without
    /// cause, and does so at once the first time: call it in a loop that looks at the store.
    pub fn wait(&mut self, at_most: Duration) {
        self.source.wait(at_most.min(LONGEST_WAIT));
    }
}

type Armed = notify::Result<(RecommendedWatcher, Receiver<()>)>;

struct FileEvents {
    journal_folder: PathBuf,
    /// The folder that is watched: the journal's, or until that exists, the nearest one above it.
    armed: Option<(PathBuf, Armed)>,
}

impl Source for FileEvents {
    fn wait(&mut self, at_most: Duration) {
        let nearest = self.journal_folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."));
        match &self.armed {
            Some((folder, Ok((_, events)))) if folder == nearest => _ = events.recv_timeout(at_most),
            // The system allows only so many watches.
            Some((folder, Err(_))) if folder == nearest => std::thread::sleep(at_most.min(POLL_INTERVAL)),
            _ => self.armed = Some((nearest.to_owned(), arm(nearest))),
        }
    }
}

fn arm(folder: &Path) -> Armed {
    let (sender, events) = mpsc::sync_channel(1);
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Waiters would otherwise wake each other by reading.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            sender.try_send(()).ok();
        }
    })?;
    watcher.watch(folder, RecursiveMode::NonRecursive).map(|()| (watcher, events))
}

impl Waiter for Watch {
    fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    fn await_change(&mut self, at_most: Duration) {
        self.wait(at_most);
    }
}
