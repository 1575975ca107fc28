//! What passes between a parent and the processes that it starts: one line of JSON for each message.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use taskstore::{Caller, Error, Origin, limits};

/// The parent's first message on a socket.
#[derive(Clone, Serialize, Deserialize)]
pub struct Greeting {
    /// Without its token.
    pub caller: Caller,
    /// The real path of the store's folder, if it has one.
    pub folder: Option<PathBuf>,
    pub name: String,
}

/// There is no field for an identity, so none can be asked for.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Question<Request> {
    Execute {
        request: Request,
        origin: Option<Origin>,
    },
    Flush,
    /// Answered once the store may have changed, or after this long.
    AwaitChange(Duration),
}

#[derive(Serialize, Deserialize)]
pub struct Answer {
    /// The reply's JSON.
    pub reply: Result<String, Error>,
    pub warnings: Vec<String>,
}

pub fn send(mut to: impl Write, message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    to.write_all(&line)
}

/// The longest question: the largest plan, with room for its escapes.
pub const LONGEST_QUESTION: u64 = 2 * limits::PLAN_BYTES as u64;

pub fn receive<T: DeserializeOwned>(from: impl BufRead, most_bytes: u64) -> io::Result<T> {
    let mut line = Vec::new();
    from.take(most_bytes).read_until(b'\n', &mut line)?;
    Ok(serde_json::from_slice(&line)?)
}
