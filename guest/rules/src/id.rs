use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::text::quoted;
use crate::{Error, Result};

/// A valid task id: safe as a file name on every platform, and as a word in a shell.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct TaskId(Arc<str>);

impl TaskId {
    /// Checks an id for a new task.
    pub fn new(text: &str) -> Result<Self> {
        match flaw(text) {
            None => Ok(Self(text.into())),
            Some(flaw) => Err(Error::invalid(
                "id",
                format!("{} is not a task id: {flaw}.", quoted(text)),
                "Use 1 to 64 of a-z, 0-9, '_', '.' and '-', starting with a letter or digit.",
            )),
        }
    }

    /// Checks an id that names an existing task, where letter case does not matter.
    pub fn lookup(text: &str) -> Result<Self> {
        Self::new(&text.trim().to_ascii_lowercase())
    }

    pub(crate) fn generated(random: u32) -> Self {
        Self(format!("task_{random:08x}").into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn flaw(text: &str) -> Option<&'static str> {
    let letter_or_digit = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
    if text.is_empty() {
        Some("it is empty")
    } else if !text.bytes().all(|byte| letter_or_digit(byte) || b"_.-".contains(&byte)) {
        Some("it has a character that is not allowed")
    } else if text.len() > 64 {
        Some("it is longer than 64 characters")
    } else if !letter_or_digit(text.as_bytes()[0]) {
        Some("it starts with punctuation")
    } else if text.contains("..") {
        Some("it contains \"..\"")
    } else if is_windows_device(text) {
        Some("Windows reserves that name for a device")
    } else {
        None
    }
}

fn is_windows_device(text: &str) -> bool {
    let stem = text.split_once('.').map_or(text, |(stem, _)| stem);
    matches!(
        stem.as_bytes(),
        b"con" | b"prn" | b"aux" | b"nul" | [b'c', b'o', b'm', b'1'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
    )
}

impl TryFrom<String> for TaskId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::new(&text)
    }
}

impl Deref for TaskId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for TaskId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for TaskId {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
