//! The tools interface.

use taskstore_rules::{Caller, Reply, Request, Result};
use taskstore_tools::{Backend, Format, ToolSet};

use crate::bindings::exports::taskstore::store::tools::{self as wit, Guest};
use crate::lift::Lift;
use crate::lower::Lower;
use crate::{Component, instance};

impl Guest for Component {
    fn definitions(set: wit::ToolSet, format: wit::Format, role: Option<wit::Role>) -> String {
        let set = match set {
            wit::ToolSet::Standard => ToolSet::Standard,
            wit::ToolSet::Classic => ToolSet::Classic,
        };
        let format = match format {
            wit::Format::Anthropic => Format::Anthropic,
            wit::Format::Openai => Format::Openai,
            wit::Format::OpenaiStrict => Format::OpenaiStrict,
            wit::Format::Mcp => Format::Mcp,
        };
        let role = role.or(Some(wit::Role::Worker)).lift().expect("every role lifts");
        serde_json::Value::from(taskstore_tools::definitions(set, format, role)).to_string()
    }

    fn call(caller: wit::Caller, name: String, arguments: String) -> wit::Answer {
        let caller = wit::Caller { role: caller.role.or(Some(wit::Role::Worker)), ..caller };
        let mut backend = Calling(caller.lift().expect("every caller lifts"));
        let answer = taskstore_tools::call(ToolSet::BOTH, &name, &arguments, None, &mut backend);
        wit::Answer { text: answer.text, error: answer.error.lower() }
    }
}

struct Calling(Caller);

impl Backend for Calling {
    fn caller(&self) -> &Caller {
        &self.0
    }

    fn execute(&mut self, request: &Request) -> Result<Reply> {
        instance::execute(&self.0, request)
    }
}
