//! Runs a command that can read the store but not write it, and that reaches it through its parent instead.
//!
//! The parent keeps a [`Session`] with the token, and serves it on a [`Socket`]. A [`Launcher`] starts a keeper
//! behind the wall; the keeper tries the wall, starts the command, and reports how it ended.

mod bubblewrap;
pub mod keeper;
mod launcher;
mod parent;
mod protocol;
mod rendezvous;
mod seatbelt;
mod session;
mod socket;
mod wall;

use std::ffi::OsString;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use launcher::{Ending, Launcher, Mode, PASSED_SIGNALS, Remote, caught};
pub use parent::Parent;
pub use session::Session;
pub use socket::Socket;
use taskstore::{Error, ErrorCode, Result, Store};
use taskstore_commands::Options;

// What `exec` and `run` both take. A doc comment would replace their help text.
#[derive(clap::Args)]
pub struct Confined {
    /// Go without the wall, so that the command can write the store's folder
    #[arg(long)]
    pub unconfined: bool,
    /// Let the command start sandboxes of its own, although it can then rename the store's folder
    #[arg(long, conflicts_with = "unconfined")]
    pub allow_namespaces: bool,
    /// The command and its arguments
    #[arg(last = true, required = true, value_name = "CMD")]
    pub command: Vec<OsString>,
}

impl Confined {
    /// Opens the store and proves the wall. Also returns whether the store's token was made here.
    pub fn prepare(&self, options: &Options) -> Result<(Arc<Store>, bool, Launcher)> {
        if Parent::find(options)?.is_some() {
            let hint = "Start the command directly: it is confined already.";
            return Err(Error::new(ErrorCode::Forbidden, "exec and run do not nest.", hint));
        }
        let (store, has_own_token) = crate::identity::open_shared(options)?;
        let wall = (!self.unconfined).then(|| wall::Wall::find(self.allow_namespaces)).transpose()?;
        // Only a folder that exists can be made read-only.
        store.make_folder()?;
        let launcher = Launcher::new(crate::discovery::folder_of(&store), wall)?;
        Ok((Arc::new(store), has_own_token, launcher))
    }
}

/// A thread that panicked has ended its own work; that is no reason to leave the others' processes running.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
