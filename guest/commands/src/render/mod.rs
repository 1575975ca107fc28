//! Replies as text for a terminal.

mod reply;
mod report;
mod status;
mod task;
mod tree;
mod upkeep;

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use taskstore_rules::{Error, State, some_of};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// Output under construction. Whatever goes in through [`Text::push`] is escaped, so task text cannot drive the
/// terminal or pass for a line of ours.
pub struct Text {
    buffer: String,
    colour: bool,
}

impl Text {
    pub fn new(colour: bool) -> Self {
        Self { buffer: String::new(), colour }
    }

    pub fn as_str(&self) -> &str {
        &self.buffer
    }

    fn push(&mut self, style: Style, text: impl Display) -> &mut Self {
        let style = if self.colour { style } else { PLAIN };
        write!(self.buffer, "{style}{}{style:#}", line_of(&text.to_string(), usize::MAX)).expect("a string has room");
        self
    }

    fn end_line(&mut self) {
        self.buffer.truncate(self.buffer.trim_end_matches(' ').len());
        self.buffer.push('\n');
    }

    pub fn paragraph(&mut self, text: impl Display) {
        self.push(PLAIN, text).end_line();
    }

    /// For text that is escaped already.
    pub fn verbatim(&mut self, text: &str) {
        self.buffer += text;
    }

    fn heading(&mut self, text: impl Display) {
        self.end_line();
        self.push(BOLD, text).end_line();
    }

    /// For the rest of a list.
    fn more(&mut self, count: u64) {
        if count > 0 {
            self.push(DIM, format_args!("  and {count} more")).end_line();
        }
    }

    pub fn error(&mut self, error: &Error) {
        self.push(AnsiColor::Red.on_default().bold(), format_args!("error ({}): ", error.code));
        self.paragraph(&error.message);
        self.push(BOLD, "hint: ").paragraph(&error.hint);
    }

    pub fn warning(&mut self, warning: &str) {
        self.push(AnsiColor::Yellow.on_default().bold(), "warning: ").paragraph(warning);
    }
}

/// `text` on one line, with control characters escaped, and cut with an ellipsis to at most `chars` characters.
pub fn line_of(text: &str, chars: usize) -> String {
    let mut escaped = text.chars().flat_map(|character| {
        // Besides the control characters proper: line separators, and what reverses the direction of text.
        let is_control =
            character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        is_control.then(|| character.escape_default()).into_iter().flatten().chain((!is_control).then_some(character))
    });
    let mut line: String = escaped.by_ref().take(chars).collect();
    if escaped.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

fn style_of(state: State) -> Style {
    match state {
        State::Ready => AnsiColor::Green.on_default(),
        State::Running => AnsiColor::Cyan.on_default(),
        State::Blocked | State::Scheduled => AnsiColor::Yellow.on_default(),
        State::InReview | State::Paused | State::Reclaimable => AnsiColor::Magenta.on_default(),
        State::Failed => AnsiColor::Red.on_default(),
        State::Completed | State::Cancelled => DIM,
    }
}
