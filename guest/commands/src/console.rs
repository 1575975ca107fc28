//! Where output goes, in which form, and the exit status that it ends in.

use std::io::{self, ErrorKind, Write};

use clap::builder::StyledStr;
use serde::Serialize;
use taskstore_rules::{Error, ErrorCode};

use crate::render::Text;

/// The exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// Done.
    Done = 0,
    /// The rules refused the request, or the doctor found problems.
    Refused = 1,
    /// The arguments made no sense.
    Usage = 2,
    /// There was no task to claim.
    NothingReady = 3,
    /// The store, or the output, failed.
    Fault = 4,
}

impl From<ErrorCode> for Exit {
    fn from(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NothingReady => Self::NothingReady,
            code if code.is_store_fault() => Self::Fault,
            _ => Self::Refused,
        }
    }
}

/// Standard output and standard error.
pub struct Console<'a> {
    out: Stream<'a>,
    err: Stream<'a>,
    pub(crate) json: bool,
}

struct Stream<'a> {
    sink: Box<dyn Write + 'a>,
    colour: bool,
}

impl Stream<'_> {
    fn write(&mut self, text: &str) -> io::Result<()> {
        self.sink.write_all(text.as_bytes())?;
        self.sink.flush()
    }

    fn write_styled(&mut self, text: &StyledStr) -> io::Result<()> {
        self.write(&if self.colour { text.ansi().to_string() } else { text.to_string() })
    }
}

impl<'a> Console<'a> {
    /// Colours each stream that is a terminal, unless `no_color` is set.
    pub fn new(out: impl Write + io::IsTerminal + 'a, err: impl Write + io::IsTerminal + 'a, no_color: bool) -> Self {
        Self {
            out: Stream { colour: !no_color && out.is_terminal(), sink: Box::new(out) },
            err: Stream { colour: !no_color && err.is_terminal(), sink: Box::new(err) },
            json: false,
        }
    }

    /// Prints an answer: `value` with `--json`, and otherwise what `render` writes.
    pub(crate) fn answer(&mut self, value: &impl Serialize, render: impl FnOnce(&mut Text)) -> Result<(), Exit> {
        if self.json {
            return self.json_line(value);
        }
        let mut text = Text::new(self.out.colour);
        render(&mut text);
        let written = self.out.write(text.as_str());
        self.check(written)
    }

    /// Reports what a command of the host's own has done: `value` with `--json`, and otherwise `lines`.
    pub fn done(&mut self, value: &impl Serialize, lines: &[String]) -> Exit {
        self.answer(value, |text| lines.iter().for_each(|line| text.paragraph(line))).err().unwrap_or(Exit::Done)
    }

    pub(crate) fn json_line(&mut self, value: &impl Serialize) -> Result<(), Exit> {
        self.raw(&(serde_json::to_string(value).expect("a reply always serializes") + "\n"))
    }

    /// Prints what is meant for a program, as it is.
    pub fn raw(&mut self, lines: &str) -> Result<(), Exit> {
        let written = self.out.write(lines);
        self.check(written)
    }

    fn check(&mut self, written: io::Result<()>) -> Result<(), Exit> {
        match written {
            Ok(()) => Ok(()),
            Err(cause) if cause.kind() == ErrorKind::BrokenPipe => Err(Exit::Done),
            Err(cause) => {
                self.warn(&format!("The command was carried out, but its output cannot be written: {cause}."));
                Err(Exit::Fault)
            }
        }
    }

    /// Prints an error, and returns the status that goes with it.
    pub fn fail(&mut self, error: &Error) -> Exit {
        if self.json {
            self.json_line(&serde_json::json!({ "error": error })).ok();
        } else {
            self.complain(|text| text.error(error));
        }
        error.code.into()
    }

    pub(crate) fn progress(&mut self, step: &str) {
        self.complain(|text| text.paragraph(step));
    }

    /// Prints a warning on standard error.
    pub fn warn(&mut self, warning: &str) {
        self.complain(|text| text.warning(warning));
    }

    fn complain(&mut self, render: impl FnOnce(&mut Text)) {
        let mut text = Text::new(self.err.colour);
        render(&mut text);
        self.err.write(text.as_str()).ok();
    }

    pub(crate) fn usage(&mut self, error: &clap::Error) -> Exit {
        let text = error.render();
        if !error.use_stderr() {
            self.out.write_styled(&text).ok();
            return Exit::Done;
        }
        if self.json {
            let text = text.to_string();
            let (message, hint) = text.trim_start_matches("error: ").split_once("\n\n").unwrap_or((&text, ""));
            self.fail(&Error::new(ErrorCode::InvalidArgument, message, hint.trim()));
        } else {
            self.err.write_styled(&text).ok();
        }
        Exit::Usage
    }
}
