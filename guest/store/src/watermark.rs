//! How far the task files have followed the journal.
//!
//! Only synced commits are published, so this also bears witness that the journal was durable that far. It is
//! overwritten in place and never synced: an old or unreadable one only causes some work to be done again.

use std::io;

use xxhash_rust::xxh64::xxh64;

use crate::folder::{self, Access, Folder};
use crate::layout::WATERMARK;
use crate::log::Mark;

pub fn read(folder: &impl Folder) -> Mark {
    let bytes = folder::read(folder, WATERMARK, 1 << 10).ok().flatten().unwrap_or_default();
    parse(&bytes).unwrap_or_default()
}

pub fn write(folder: &impl Folder, mark: Mark) -> io::Result<()> {
    folder::write_all(&folder.open(WATERMARK, Access::Create)?, 0, render(mark).as_bytes())
}

fn render(Mark { sequence, position, checksum }: Mark) -> String {
    let fields = format!("{sequence:016x} {position:016x} {checksum:016x}");
    format!("{fields} {:016x}\n", xxh64(fields.as_bytes(), 0))
}

fn parse(bytes: &[u8]) -> Option<Mark> {
    let mut fields = str::from_utf8(bytes).ok()?.split(' ').map(|field| u64::from_str_radix(field, 16).ok());
    let mark = Mark { sequence: fields.next()??, position: fields.next()??, checksum: fields.next()?? };
    bytes.starts_with(render(mark).as_bytes()).then_some(mark)
}
