//! Where sockets are. Each has a folder of its own within one for the user, and behind the wall on Linux that folder
//! is mounted over the user's. So a command sees no sibling's socket, and finds its own at a fixed path even if its
//! harness has cleared its environment.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, io};

use tempfile::TempDir;

pub const VARIABLE: &str = "TASKSTORE_SOCKET";
pub const SOCKET: &str = "socket";

fn users_folder() -> PathBuf {
    format!("/tmp/taskstore-{}", rustix::process::geteuid().as_raw()).into()
}

/// Anyone can make a folder in /tmp under any name.
fn is_private(folder: &Path) -> bool {
    let is_ours =
        |it: fs::Metadata| it.is_dir() && it.uid() == rustix::process::geteuid().as_raw() && it.mode() & 0o077 == 0;
    folder.symlink_metadata().is_ok_and(is_ours)
}

/// A new folder for one socket.
pub fn make() -> io::Result<TempDir> {
    let folder = users_folder();
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    if !is_private(&folder) {
        return Err(io::Error::other(format!("{} is not this user's alone", folder.display())));
    }
    let permissions = fs::metadata(&folder)?.permissions();
    tempfile::Builder::new().prefix("").permissions(permissions).tempdir_in(folder.canonicalize()?)
}

/// The socket of this process's parent, if it was started by `exec` or `run`.
pub fn find() -> Option<PathBuf> {
    let fixed = users_folder().join(SOCKET);
    let fixed = (fixed.exists() && is_private(&users_folder())).then_some(fixed);
    fixed.or_else(|| env::var_os(VARIABLE).filter(|path| !path.is_empty()).map(PathBuf::from))
}
