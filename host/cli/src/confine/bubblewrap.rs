//! The wall on Linux.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::process::Command;

use super::wall::Layout;

pub const PROGRAM: &str = "bwrap";
pub const REMEDY: &str = "Install bubblewrap 0.8 or later, and allow it user namespaces: containers and Ubuntu's \
    AppArmor often do not. To go without the wall, pass --unconfined.";

pub fn arguments(command: &mut Command, &Layout { read_only, sockets, own_socket, allows_namespaces }: &Layout<'_>) {
    // A mount point cannot be renamed. Any other ancestor could be, which would free the path for a forged store.
    let ancestors = read_only.iter().chain([&sockets]).flat_map(|path| path.ancestors().skip(1));
    for folder in ancestors.collect::<BTreeSet<_>>() {
        command.arg("--dev-bind").args([folder, folder]);
    }
    for path in read_only {
        command.arg("--ro-bind").args([path, path]);
    }
    command.arg("--ro-bind").args([own_socket, sockets]);
    // Processes outside have a writable view of the store, and the token; their entries in /proc must not show.
    command.args(["--unshare-pid", "--as-pid-1", "--proc", "/proc", "--cap-drop", "ALL", "--die-with-parent"]);
    if !allows_namespaces {
        // In a namespace of its own that lacks these mounts, a process could rename the store's folder after all.
        command.args(["--unshare-user", "--disable-userns"]);
    }
    if rustix::process::geteuid().is_root() {
        // Root owns the disks and the kernel's settings, and needs no capability to write them.
        command.args(["--ro-bind", "/proc/sys", "/proc/sys"]);
        let devices = fs::read_dir("/dev").into_iter().flatten().flatten();
        for disk in devices.filter(|device| device.file_type().is_ok_and(|kind| kind.is_block_device())) {
            command.args(["--ro-bind", "/dev/null"]).arg(disk.path());
        }
    }
    command.arg("--");
}
