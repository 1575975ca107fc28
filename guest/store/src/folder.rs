//! The few file operations that the store needs. There is no lock and no append among them: WASI has no locks, and
//! not every host's append is atomic.

use std::io::{self, ErrorKind};
use std::iter;

use taskstore_rules::{Error, ErrorCode, Timestamp};

use crate::layout;

/// A folder, and all below it. Paths are relative, with `/` between their parts.
///
/// Each operation is atomic, except that a read or write may be short and may be seen in part. Nothing is durable
/// until it is synced: a file's bytes by [`File::sync`], and its name by [`Folder::sync_folder`].
pub trait Folder {
    /// An open file.
    type File: File + 'static;

    /// Opens a file. For a symbolic link or a folder, this or the first read fails with `InvalidInput`.
    fn open(&self, path: &str, access: Access) -> io::Result<Self::File>;

    /// Gives a file a second name. Fails with `AlreadyExists` if that name is taken.
    fn link(&self, from: &str, to: &str) -> io::Result<()>;

    /// Moves a file, replacing any that has the new name.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    /// Removes a name of a file.
    fn remove(&self, path: &str) -> io::Result<()>;

    /// Makes a folder. Fails with `AlreadyExists` if it is there.
    fn make_folder(&self, path: &str) -> io::Result<()>;

    /// Removes a folder. Fails with `DirectoryNotEmpty` unless it is empty.
    fn remove_folder(&self, path: &str) -> io::Result<()>;

    /// The names in a folder, in any order.
    fn list(&self, path: &str) -> io::Result<Vec<String>>;

    /// Makes the names in a folder durable.
    fn sync_folder(&self, path: &str) -> io::Result<()>;
}

/// How to open a file. None of these truncates it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// For reading.
    Read,
    /// For reading and writing.
    Write,
    /// For reading and writing, made if it is missing.
    Create,
    /// For reading and writing; fails with `AlreadyExists` unless this call makes it.
    CreateNew,
}

/// An open file.
pub trait File {
    /// Up to `length` bytes from `offset`. Empty only at the end of the file.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Vec<u8>>;

    /// Writes some of `bytes` at `offset`, and returns how many.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<usize>;

    /// Makes all that anyone has written to the file durable.
    fn sync(&self) -> io::Result<()>;

    /// What the file system knows about the file.
    fn status(&self) -> io::Result<FileStatus>;
}

/// See [`File::status`].
pub struct FileStatus {
    /// Whether the file still has a name.
    pub is_linked: bool,
    /// In bytes.
    pub length: u64,
    /// When it was last written.
    pub modified: Timestamp,
}

/// The most that wasmtime returns from one read.
pub const CHUNK: usize = 64 << 10;

/// The file from `offset` to its end. Most reads find little, and a host clears all the room that is asked for.
pub fn chunks(file: &impl File, mut offset: u64) -> impl Iterator<Item = io::Result<Vec<u8>>> {
    let mut length = 2 << 10;
    iter::from_fn(move || {
        let chunk = file.read_at(offset, length).inspect(|chunk| {
            offset += chunk.len() as u64;
            length = (4 * chunk.len()).clamp(length, CHUNK);
        });
        (!chunk.as_ref().is_ok_and(Vec::is_empty)).then_some(chunk)
    })
}

/// `length` bytes from `offset`, or fewer where the file ends first.
pub fn read_exactly(file: &impl File, offset: u64, length: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    while bytes.len() < length {
        match file.read_at(offset.saturating_add(bytes.len() as u64), (length - bytes.len()).min(CHUNK))? {
            more if more.is_empty() => break,
            more if bytes.is_empty() => bytes = more,
            more => bytes.extend(more),
        }
    }
    Ok(bytes)
}

/// The file to its end, or to somewhere past `limit` bytes.
pub fn read(folder: &impl Folder, path: &str, limit: usize) -> io::Result<Option<Vec<u8>>> {
    let Some(file) = if_found(folder.open(path, Access::Read))? else { return Ok(None) };
    let (mut bytes, mut chunks) = (Vec::new(), chunks(&file, 0));
    while let Some(chunk) = chunks.next().filter(|_| bytes.len() <= limit) {
        bytes.extend(chunk?);
    }
    Ok(Some(bytes))
}

/// The names in a folder that may be missing.
pub fn names(folder: &impl Folder, path: &str) -> io::Result<Vec<String>> {
    if_found(folder.list(path)).map(Option::unwrap_or_default)
}

pub fn status(folder: &impl Folder, path: &str) -> io::Result<FileStatus> {
    folder.open(path, Access::Read)?.status()
}

/// Whether the file was written within `seconds` of `now`, so that its writer may well be at work.
pub fn is_fresh(folder: &impl Folder, path: &str, now: Timestamp, seconds: i64) -> bool {
    status(folder, path).is_ok_and(|status| now.millis_since(status.modified).abs() < seconds * 1_000)
}

pub fn write_all(file: &impl File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    let mut written = 0;
    while written < bytes.len() {
        // The host copies whatever it is handed, so a huge file goes in pieces.
        let piece = &bytes[written..bytes.len().min(written + 16 * CHUNK)];
        match file.write_at(offset + written as u64, piece)? {
            0 => return Err(ErrorKind::WriteZero.into()),
            count => written += count,
        }
    }
    Ok(())
}

/// Makes a file that holds `bytes`.
pub fn create<F: Folder>(folder: &F, path: &str, bytes: &[u8]) -> io::Result<F::File> {
    let file = with_parent(folder, path, || folder.open(path, Access::CreateNew))?;
    write_all(&file, 0, bytes).inspect_err(|_| discard(folder, path))?;
    Ok(file)
}

/// Makes `path`, after its folder if a backup or a cleaner has dropped that for being empty.
pub fn with_parent<T>(folder: &impl Folder, path: &str, make: impl Fn() -> io::Result<T>) -> io::Result<T> {
    if_found(make())?.map_or_else(|| ensure_folder(folder, parent(path)).and_then(|()| make()), Ok)
}

/// Like [`create`], and on disk under that name when it returns.
pub fn create_durably(folder: &impl Folder, path: &str, bytes: &[u8]) -> io::Result<()> {
    create(folder, path, bytes)?.sync()?;
    sync_name(folder, path)
}

/// Makes the name of a file in a folder of the store's private one durable.
pub fn sync_name(folder: &impl Folder, path: &str) -> io::Result<()> {
    folder.sync_folder(parent(path))?;
    folder.sync_folder(parent(parent(path)))
}

pub fn ensure_folder(folder: &impl Folder, path: &str) -> io::Result<()> {
    folder.make_folder(path).or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}

/// Gives a file a name in quarantine with `keep`, which links or renames, and returns that name unless the file is gone.
pub fn quarantine<F: Folder>(
    folder: &F,
    path: &str,
    nonce: u64,
    keep: impl Fn(&F, &str, &str) -> io::Result<()>,
) -> io::Result<Option<String>> {
    let kept = layout::quarantined(path, nonce);
    Ok(if_found(with_parent(folder, &kept, || keep(folder, path, &kept)))?.map(|()| kept))
}

/// Removes a file that does no harm if it stays.
pub fn discard(folder: &impl Folder, path: &str) {
    folder.remove(path).ok();
}

pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or(layout::ROOT, |(parent, _)| parent)
}

/// The error for a read that failed.
pub fn unreadable(path: &str) -> impl Fn(io::Error) -> Error {
    move |cause| Error::unavailable(format_args!("Cannot read {path}: {cause}"), false)
}

/// The error for a write that failed before anything was committed.
pub fn unwritable(cause: io::Error) -> Error {
    match cause.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::new(
            ErrorCode::ReadOnly,
            format!("The store cannot be written: {cause}."),
            "Reading still works. To write, you need write access to the store's folder.",
        ),
        _ => Error::unavailable(format_args!("Cannot write to the store: {cause}"), false),
    }
}
