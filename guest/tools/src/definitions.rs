//! The catalogue in each vendor's form. Schemas are inlined and have one type for each field; bounds are left to the
//! rules, since not every vendor accepts them.

use serde_json::{Map, Value, json};
use strum::{Display, EnumString, VariantNames};
use taskstore_rules::Role;

use crate::catalogue::{Action, Kind, PLAN_ENTRY, Parameter, Tool, ToolSet};

/// Whose API the definitions are for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    /// Anthropic's Messages API.
    #[default]
    Anthropic,
    /// OpenAI's Chat Completions API, and those that copy it.
    Openai,
    /// The same in strict mode, where every field is required and an absent one is `null`.
    OpenaiStrict,
    /// The Model Context Protocol.
    Mcp,
}

/// The tools of `set` that `role` can use.
pub fn definitions(set: ToolSet, format: Format, role: Role) -> Vec<Value> {
    set.offered_to(role).map(|tool| definition(tool, format)).collect()
}

fn definition(tool: &Tool, format: Format) -> Value {
    let Tool { name, description, action, .. } = *tool;
    let schema = object(tool.parameters, format == Format::OpenaiStrict);
    match format {
        Format::Anthropic => json!({ "name": name, "description": description, "input_schema": schema }),
        Format::Openai | Format::OpenaiStrict => {
            let mut function = json!({ "name": name, "description": description, "parameters": schema });
            if format == Format::OpenaiStrict {
                function["strict"] = json!(true);
            }
            json!({ "type": "function", "function": function })
        }
        Format::Mcp => json!({
            "name": name,
            "description": description,
            "inputSchema": schema,
            "annotations": {
                "readOnlyHint": matches!(action, Action::List | Action::Get),
                "destructiveHint": matches!(name, "task_edit" | "task_cancel"),
                "idempotentHint": !matches!(action, Action::Plain("create" | "plan" | "claim" | "checkpoint")),
                "openWorldHint": false,
            },
        }),
    }
}

fn object(parameters: &[Parameter], strict: bool) -> Value {
    let properties: Map<_, _> = parameters.iter().map(|it| (it.name.to_owned(), property(it, strict))).collect();
    let required: Vec<_> = parameters.iter().filter(|it| strict || it.is_required).map(|it| it.name).collect();
    let mut schema = json!({ "type": "object", "properties": properties });
    if strict || !required.is_empty() {
        schema["required"] = json!(required);
    }
    if strict {
        schema["additionalProperties"] = json!(false);
    }
    schema
}

fn property(parameter: &Parameter, strict: bool) -> Value {
    let mut schema = match parameter.kind {
        Kind::Text => json!({ "type": "string" }),
        Kind::Texts => json!({ "type": "array", "items": { "type": "string" } }),
        Kind::Integer => json!({ "type": "integer" }),
        Kind::Flag => json!({ "type": "boolean" }),
        Kind::OneOf(words) => json!({ "type": "string", "enum": words }),
        Kind::Tasks => json!({ "type": "array", "items": object(PLAN_ENTRY, strict) }),
    };
    if strict && !parameter.is_required {
        schema["type"] = json!([schema["type"], "null"]);
    }
    if !parameter.description.is_empty() {
        schema["description"] = json!(parameter.description);
    }
    schema
}
