//! Reads a file that a command names.

use std::io::{self, Read};
use std::path::Path;

use taskstore_rules::{Error, Result, limits};

/// What to call `path` in a message.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() }
}

/// The text of `path`, or of standard input for `-`. `what` names it if it is too large.
pub fn read(path: &Path, what: &str) -> Result<String> {
    let unreadable = |cause| {
        let message = format!("Cannot read {}: {cause}.", name(path));
        Error::invalid("file", message, "Name a readable file in UTF-8 or UTF-16.")
    };
    let too_large = || Error::over_limit(what, limits::PLAN_BYTES, "bytes", "Split it into several parts.");
    let source: Box<dyn Read> = if path == Path::new("-") {
        Box::new(io::stdin())
    } else if path.metadata().is_ok_and(|it| it.len() > limits::PLAN_BYTES as u64) {
        return Err(too_large());
    } else {
        Box::new(std::fs::File::open(path).map_err(unreadable)?)
    };
    let mut bytes = Vec::new();
    source.take(limits::PLAN_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limits::PLAN_BYTES {
        return Err(too_large());
    }
    taskstore_formats::decode(&bytes).map_err(unreadable)
}
