//! How far the task files have followed the journal.
//!
//! Only synced commits are published, so this also bears witness that the journal was durable that far. It is
//! overwritten in place and never synced: an old or unreadable one only causes some work to be done again.

use std::io;

use crate::folder::{self, Access, Folder};
use crate::layout::WATERMARK;
use crate::log::Mark;
use crate::seal::{seal, unseal};

/// Its position can be one in an earlier journal. Sequence numbers run on from one journal to the next.
pub fn read(folder: &impl Folder) -> Mark {
    let bytes = folder.open(WATERMARK, Access::Read).and_then(|file| folder::read_exactly(&file, 0, LENGTH));
    bytes.ok().and_then(|bytes| unseal(&bytes)).unwrap_or_default()
}

pub fn write(folder: &impl Folder, mark: Mark) -> io::Result<()> {
    let mut bytes = seal(&mark);
    bytes.resize(LENGTH, b' ');
    folder::write_all(&folder.open(WATERMARK, Access::Create)?, 0, &bytes)
}

/// Enough for the largest numbers.
const LENGTH: usize = 160;
