//! The platform's way to make paths read-only for a process and all that it starts.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::Command;

use taskstore::{Error, Result};

use super::{bubblewrap, seatbelt};
use crate::discovery;

struct Platform {
    program: &'static str,
    remedy: &'static str,
    arguments: fn(&mut Command, &Layout<'_>),
}

/// Both are compiled everywhere, so that neither rots.
const PLATFORM: Platform = if cfg!(target_os = "macos") {
    Platform { program: seatbelt::PROGRAM, remedy: seatbelt::REMEDY, arguments: seatbelt::arguments }
} else {
    Platform { program: bubblewrap::PROGRAM, remedy: bubblewrap::REMEDY, arguments: bubblewrap::arguments }
};

pub struct Layout<'a> {
    pub read_only: &'a [&'a Path],
    /// Of all the folders in this one, only `own_socket` may be reached.
    pub sockets: &'a Path,
    pub own_socket: &'a Path,
    pub allows_namespaces: bool,
}

pub struct Wall {
    /// Looked up once, or a worker could plant another program for the next launch in a folder on the PATH.
    program: PathBuf,
    allows_namespaces: bool,
}

impl Wall {
    pub fn find(allows_namespaces: bool) -> Result<Self> {
        let program = discovery::on_path(PLATFORM.program)
            .ok_or_else(|| no_wall(format_args!("{} is not installed", PLATFORM.program)))?;
        Ok(Self { program, allows_namespaces })
    }

    /// The start of a command line.
    pub fn around(&self, read_only: &[&Path], own_socket: &Path) -> Command {
        let (sockets, allows_namespaces) = (own_socket.parent().unwrap_or(own_socket), self.allows_namespaces);
        let mut command = Command::new(&self.program);
        (PLATFORM.arguments)(&mut command, &Layout { read_only, sockets, own_socket, allows_namespaces });
        command
    }
}

pub fn no_wall(cause: impl Display) -> Error {
    let message = format!("Cannot confine the command: {}", cause.to_string().trim_end_matches('.'));
    Error { hint: PLATFORM.remedy.to_owned(), ..Error::unavailable(message, false) }
}
