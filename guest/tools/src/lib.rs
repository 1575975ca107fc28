//! Tools for models, as a translation: from loosely written arguments to a request, and from the reply to a text
//! that fits a budget. No tool takes an identity, and no text holds a token.

mod arguments;
mod budget;
mod call;
mod catalogue;
mod definitions;
mod present;

pub use arguments::loosen_task_field;
pub use call::{Answer, Backend, call};
pub use catalogue::{INSTRUCTIONS, ToolSet};
pub use definitions::{Format, definitions};
