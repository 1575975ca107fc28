//! Opens the store's folder. The host makes it, empty, and never writes in it.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use taskstore_rules::{Error, ErrorCode, Result};

#[derive(Clone, Debug)]
pub struct Location {
    pub path: PathBuf,
    /// A folder that `path` may not lead out of.
    pub workspace: Option<PathBuf>,
}

impl Location {
    /// `None` if there is no such folder yet.
    pub fn open(&self) -> Result<Option<Dir>> {
        let real_path = match self.path.canonicalize() {
            Err(cause) if cause.kind() == ErrorKind::NotFound && !self.path.is_symlink() => return Ok(None),
            real_path => real_path.map_err(|cause| self.fault("open", &cause))?,
        };
        let dir = match &self.workspace {
            None => Dir::open_ambient_dir(&real_path, ambient_authority()),
            Some(workspace) => {
                let workspace = workspace.canonicalize().map_err(|cause| self.fault("open", &cause))?;
                let inside = real_path.strip_prefix(&workspace).ok().filter(|inside| !inside.as_os_str().is_empty());
                let inside = inside.ok_or_else(|| self.escapes(&real_path))?;
                // Through the workspace's handle, so that a link swapped in just now cannot lead out either.
                Dir::open_ambient_dir(&workspace, ambient_authority()).and_then(|root| root.open_dir(inside))
            }
        };
        let dir = dir.map_err(|cause| self.fault("open", &cause))?;
        if is_on_network(&dir) {
            let error = Error::unavailable(format_args!("{} is on a network file system", self.path.display()), false);
            let hint =
                "Keep the store on a local disk. To share one between machines, keep it in PostgreSQL with --db.";
            return Err(Error { hint: hint.to_owned(), ..error });
        }
        // Whoever made the folder may not have synced it yet, and the guest cannot reach the names that lead to it.
        if !dir.exists(".store") {
            for ancestor in real_path.ancestors().skip(1) {
                std::fs::File::open(ancestor).and_then(|folder| folder.sync_all()).ok();
            }
        }
        Ok(Some(dir))
    }

    pub fn make(&self) -> Result<()> {
        std::fs::create_dir_all(&self.path).map_err(|cause| match cause.kind() {
            ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::new(
                ErrorCode::ReadOnly,
                format!("Cannot make {}: {cause}.", self.path.display()),
                "Get write access there, or name another folder for the store.",
            ),
            _ => self.fault("make", &cause),
        })
    }

    fn fault(&self, action: &str, cause: &io::Error) -> Error {
        Error::unavailable(format_args!("Cannot {action} the folder {}: {cause}", self.path.display()), false)
    }

    fn escapes(&self, target: &std::path::Path) -> Error {
        let (link, target) = (self.path.display(), target.display());
        let message = format!("{link} is a symbolic link to {target}, which is not inside the workspace.");
        Error::new(ErrorCode::Forbidden, message, "If that is the store that you want, name it with --dir.")
    }
}

/// Whether the folder was removed after it was opened.
pub fn is_removed(dir: &Dir) -> bool {
    cfg_select! {
        unix => { rustix::fs::fstat(dir).is_ok_and(|stat| stat.st_nlink == 0) }
        // Windows does not remove a folder that is open.
        _ => { false }
    }
}

/// There, one machine's cache can hide another's commit, and two could win the same position.
fn is_on_network(dir: &Dir) -> bool {
    cfg_select! {
        target_os = "linux" => {
            // From statfs(2) and the drivers: NFS, SMB, SMB2, CIFS, two of AFS, Coda, Ceph, Lustre, GPFS.
            const NETWORK: [u32; 10] = [
                0x6969, 0x517b, 0xfe53_4d42, 0xff53_4d42, 0x5346_414f, 0x6b41_4653, 0x7375_7245, 0x00c3_6400,
                0x0bd0_0bd0, 0x4750_4653,
            ];
            rustix::fs::fstatfs(dir).is_ok_and(|stat| NETWORK.contains(&(stat.f_type as u32)))
        }
        target_os = "macos" => {
            const MNT_LOCAL: u32 = 0x1000;
            rustix::fs::fstatfs(dir).is_ok_and(|stat| stat.f_flags & MNT_LOCAL == 0)
        }
        _ => { false }
    }
}
