//! The wall on Linux.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;

pub const REMEDY: &str = "Install bubblewrap, and allow it user namespaces: containers and Ubuntu's AppArmor often \
    do not. To go without the wall, pass --unconfined.";

/// The start of a command line that sees `read_only` so, and of all the folders in `sockets` only `own`.
pub fn command(read_only: &[&Path], sockets: &Path, own: &Path) -> Command {
    let mut command = Command::new("bwrap");
    // A mount point cannot be renamed. Any other ancestor could be, which would free the path for a forged store.
    let ancestors = read_only.iter().chain([&sockets]).flat_map(|path| path.ancestors().skip(1));
    for folder in ancestors.collect::<BTreeSet<_>>() {
        command.arg("--dev-bind").args([folder, folder]);
    }
    for path in read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    command.arg("--ro-bind").args([own, sockets]);
    // Processes outside have a writable view of the store, and the token; their entries in /proc must not show.
    command.args(["--unshare-pid", "--as-pid-1", "--proc", "/proc", "--cap-drop", "ALL", "--die-with-parent"]);
    if rustix::process::geteuid().is_root() {
        // Root owns the disks and the kernel's settings, and needs no capability to write them.
        command.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
        let devices = fs::read_dir("/dev").into_iter().flatten().flatten();
        for disk in devices.filter(|device| device.file_type().is_ok_and(|kind| kind.is_block_device())) {
            command.args(["--ro-bind", "/dev/null"]).arg(disk.path());
        }
    }
    command.arg("--");
    command
}
