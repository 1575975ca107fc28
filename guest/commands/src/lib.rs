//! The command line as a translation: from arguments to a request, and from the reply to text.
//!
//! The native binary and `wasmtime run` both link this, and differ only in the [`Host`] that they give it.

mod arguments;
mod brief;
mod console;
pub mod draw;
mod import_source;
mod input;
mod options;
mod plan_file;
mod render;
mod session;
mod translate;

pub use arguments::{Command, ToolChoice};
pub use console::{Console, Exit};
pub use options::{CommandLine, Options, User};
pub use plan_file::parse as parse_plan;
pub use render::line_of;
pub use session::{Host, run};
pub use taskstore_rules::some_of;
