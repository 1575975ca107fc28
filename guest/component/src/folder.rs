//! The store's folder on WASI. Files are read and written by position, never through streams, which some hosts serve
//! from another thread at a cost of milliseconds.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::rc::Rc;

use taskstore_store::{Access, File, FileStatus, Folder};
use taskstore_wasi::timestamp;
use wasip2::filesystem::preopens;
use wasip2::filesystem::types::{Descriptor, DescriptorFlags, ErrorCode, OpenFlags, PathFlags};

/// Without a preopened directory, an empty folder that cannot be written.
#[derive(Clone)]
pub struct WasiFolder(Option<Rc<(Descriptor, String)>>);

impl WasiFolder {
    /// The directory that was preopened as `name`; without a name, as `.tasks`, or else the first.
    pub fn preopened(name: Option<&str>) -> Self {
        let mut directories = preopens::get_directories().into_iter();
        let directory = match name {
            Some(name) => directories.find(|(_, path)| Path::new(path) == Path::new(name)),
            None => directories.min_by_key(|(_, path)| !Path::new(path).ends_with(".tasks")),
        };
        Self(directory.map(Rc::new))
    }

    pub fn name(&self) -> Option<&str> {
        self.0.as_ref().map(|directory| directory.1.as_str())
    }

    fn root(&self, if_absent: ErrorKind) -> io::Result<&Descriptor> {
        self.0.as_ref().map(|directory| &directory.0).ok_or_else(|| if_absent.into())
    }

    fn change(&self, change: impl FnOnce(&Descriptor) -> Result<(), ErrorCode>) -> io::Result<()> {
        change(self.root(ErrorKind::ReadOnlyFilesystem)?).map_err(io_error)
    }

    /// Also for `.`, because not every host can sync or list the preopen itself.
    fn open_folder(&self, path: &str) -> io::Result<Descriptor> {
        let root = self.root(ErrorKind::NotFound)?;
        root.open_at(PathFlags::empty(), path, OpenFlags::DIRECTORY, DescriptorFlags::READ).map_err(io_error)
    }
}

impl Folder for WasiFolder {
    type File = WasiFile;

    fn open(&self, path: &str, access: Access) -> io::Result<WasiFile> {
        let both = DescriptorFlags::READ | DescriptorFlags::WRITE;
        let (open, flags) = match access {
            Access::Read => (OpenFlags::empty(), DescriptorFlags::READ),
            Access::Write => (OpenFlags::empty(), both),
            Access::Create => (OpenFlags::CREATE, both),
            Access::CreateNew => (OpenFlags::CREATE | OpenFlags::EXCLUSIVE, both),
        };
        self.root(ErrorKind::NotFound)?.open_at(PathFlags::empty(), path, open, flags).map(WasiFile).map_err(io_error)
    }

    fn link(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(|root| root.link_at(PathFlags::empty(), from, root, to))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change(|root| root.rename_at(from, root, to))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.change(|root| root.unlink_file_at(path))
    }

    fn make_folder(&self, path: &str) -> io::Result<()> {
        self.change(|root| root.create_directory_at(path))
    }

    fn remove_folder(&self, path: &str) -> io::Result<()> {
        self.change(|root| root.remove_directory_at(path))
    }

    fn list(&self, path: &str) -> io::Result<Vec<String>> {
        let folder = self.open_folder(path)?;
        let entries = folder.read_directory().map_err(io_error)?;
        let mut names = Vec::new();
        loop {
            match entries.read_directory_entry() {
                Ok(Some(entry)) => names.push(entry.name),
                Ok(None) => return Ok(names),
                // Removed while it was being listed, or not named in UTF-8 and so not ours.
                Err(ErrorCode::NoEntry | ErrorCode::IllegalByteSequence) => {}
                Err(code) => return Err(io_error(code)),
            }
        }
    }

    fn sync_folder(&self, path: &str) -> io::Result<()> {
        self.open_folder(path)?.sync().map_err(io_error)
    }
}

pub struct WasiFile(Descriptor);

impl File for WasiFile {
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        self.0.read(length as u64, offset).map(|(bytes, _)| bytes).map_err(io_error)
    }

    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes, offset).map(|count| count as usize).map_err(io_error)
    }

    fn sync(&self) -> io::Result<()> {
        self.0.sync_data().map_err(io_error)
    }

    fn status(&self) -> io::Result<FileStatus> {
        let stat = self.0.stat().map_err(io_error)?;
        let modified = stat.data_modification_timestamp.map(timestamp).unwrap_or_default();
        Ok(FileStatus { is_linked: stat.link_count > 0, length: stat.size, modified })
    }
}

fn io_error(code: ErrorCode) -> io::Error {
    match code {
        ErrorCode::NoEntry => ErrorKind::NotFound.into(),
        ErrorCode::Exist => ErrorKind::AlreadyExists.into(),
        ErrorCode::NotEmpty => ErrorKind::DirectoryNotEmpty.into(),
        ErrorCode::Access | ErrorCode::NotPermitted => ErrorKind::PermissionDenied.into(),
        ErrorCode::ReadOnly => ErrorKind::ReadOnlyFilesystem.into(),
        ErrorCode::Unsupported => ErrorKind::Unsupported.into(),
        ErrorCode::InsufficientSpace => ErrorKind::StorageFull.into(),
        ErrorCode::Loop => io::Error::new(ErrorKind::InvalidInput, "it is a symbolic link"),
        ErrorCode::IsDirectory | ErrorCode::BadDescriptor => {
            io::Error::new(ErrorKind::InvalidInput, "it is not a file")
        }
        code => io::Error::other(code.name()),
    }
}
