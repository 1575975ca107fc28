//! The definitions, against each vendor's rules.

use crate::prelude::*;

const FORMATS: [&str; 4] = ["anthropic", "openai", "openai-strict", "mcp"];

/// Each tool's name, description and schema, from the places that `format` has them in.
fn tools(format: &str, options: &str) -> Vec<(String, String, Value)> {
    let definitions = Project::new().json(&format!("tools --format {format} {options}"))["tools"].take();
    let parts = |tool: &Value| {
        let (tool, schema, others) = match format {
            "anthropic" => (tool, "input_schema", 0),
            "mcp" => {
                let hints = ["readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint"];
                assert!(hints.iter().all(|hint| tool["annotations"][hint].is_boolean()), "{tool}");
                (tool, "inputSchema", 1)
            }
            _ => {
                assert_eq!(tool["type"], "function");
                assert_eq!(tool["function"]["strict"] == true, format == "openai-strict");
                (&tool["function"], "parameters", usize::from(format == "openai-strict"))
            }
        };
        assert_eq!(tool.as_object().unwrap().len(), 3 + others, "{tool}");
        let text = |field: &str| tool[field].as_str().unwrap().to_owned();
        (text("name"), text("description"), tool[schema].clone())
    };
    definitions.as_array().unwrap().iter().map(parts).collect()
}

fn check_schema(schema: &Value, strict: bool) {
    let keywords = ["type", "description", "properties", "required", "items", "enum", "additionalProperties"];
    assert!(schema.as_object().unwrap().keys().all(|keyword| keywords.contains(&keyword.as_str())), "{schema}");
    assert_eq!(schema.get("additionalProperties"), (strict && schema["type"] == "object").then_some(&json!(false)));
    let kind = match &schema["type"] {
        Value::Array(union) if strict && union.len() == 2 && union[1] == "null" => &union[0],
        kind => kind,
    };
    match kind.as_str().unwrap() {
        "array" => check_schema(&schema["items"], strict),
        "object" => {
            let properties = schema["properties"].as_object().unwrap();
            let required = schema.get("required").map_or(&[][..], |names| names.as_array().unwrap());
            assert!(required.iter().all(|name| properties.contains_key(name.as_str().unwrap())));
            assert!(!strict || (schema["required"].is_array() && required.len() == properties.len()), "{schema}");
            assert!(
                ["agent", "token", "owner", "status", "role", "force"].iter().all(|it| !properties.contains_key(*it))
            );
            properties.values().for_each(|property| check_schema(property, strict));
        }
        scalar => assert!(["string", "integer", "boolean"].contains(&scalar)),
    }
}

#[test]
fn every_schema_keeps_its_vendors_rules_and_takes_no_identity() {
    for format in FORMATS {
        for (name, description, schema) in [tools(format, "--role reviewer"), tools(format, "--classic")].concat() {
            assert!(name.len() <= 64 && name.chars().all(|it| it.is_ascii_lowercase() || it == '_'), "{name}");
            assert!((10..=1_024).contains(&description.len()) && schema["type"] == "object", "{name}");
            check_schema(&schema, format == "openai-strict");
        }
    }
}

#[test]
fn the_sets_have_the_agreed_names_and_only_reviewers_are_offered_review() {
    let names = |options| tools("anthropic", options).into_iter().map(|(name, ..)| name).collect::<Vec<_>>().join(" ");
    let standard = "task_create task_plan task_edit task_list task_get task_claim task_resume task_checkpoint \
                    task_release task_complete task_fail task_retry task_pause task_cancel";
    assert_eq!(names(""), standard);
    assert_eq!(names("--role reviewer"), format!("{standard} task_review"));

    let signature = |(name, _, schema): (String, String, Value)| {
        format!("{name}({})", schema["properties"].as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(", "))
    };
    assert_eq!(
        tools("anthropic", "--classic").into_iter().map(signature).collect::<Vec<_>>().join(" "),
        "create_task(blockedBy, description, subject) update_task(addBlockedBy, task_id) list_tasks() \
         get_task(task_id) claim_task(task_id) complete_task(task_id)"
    );
}

#[test]
fn every_advertised_argument_is_accepted_with_a_value_and_as_null() {
    fn example(name: &str, schema: &Value, nulls: bool) -> Value {
        match schema["type"].as_str().or(schema["type"][0].as_str()).unwrap() {
            _ if nulls && schema["type"].is_array() => Value::Null,
            "object" => {
                let properties = schema["properties"].as_object().unwrap();
                properties.iter().map(|(name, schema)| (name.clone(), example(name, schema, nulls))).collect()
            }
            "array" => json!([example(name, &schema["items"], nulls)]),
            "integer" => json!(1),
            "boolean" => json!(true),
            _ => match name {
                "state" => json!("ready"),
                "cursor" => json!("2-1"),
                "field" => json!("subject"),
                _ => schema["enum"].get(1).cloned().unwrap_or(json!("a")),
            },
        }
    }
    let (_project, store) = project_with([task("a")]);
    for (name, _, schema) in [tools("openai-strict", "--role reviewer"), tools("openai-strict", "--classic")].concat() {
        for nulls in [false, true] {
            let answer = store.call(&name, &example("", &schema, nulls).to_string());
            // The three that are wrong as a whole, although each argument is right.
            let is_fine = ["an id or a label, not both", "names nothing to change", "reason is empty"];
            let is_fine = answer.error != Some(InvalidArgument) || is_fine.iter().any(|it| answer.text.contains(it));
            assert!(is_fine, "{name}: {}", answer.text);
        }
    }
}

#[test]
fn the_component_gives_the_same_definitions_and_answers_under_stock_wasmtime() {
    let (project, _) = project_with([task("a"), task("gate"), task("b").blocked_by(["gate"])]);
    for format in FORMATS {
        let native: Value = serde_json::from_str(&project.cli(&format!("tools --format {format}")).out).unwrap();
        let printed = invoke(project.root(), &format!("definitions(standard, {format})")).replace(r"\'", "'");
        assert_eq!(serde_json::from_str::<Value>(&serde_json::from_str::<String>(&printed).unwrap()).unwrap(), native);
    }
    let call = |tool: &str, arguments: Value| {
        invoke(project.root(), &format!(r#"call({{agent: "m", token: "t"}}, "{tool}", {:?})"#, arguments.to_string()))
    };
    assert!(call("claim_task", json!({"task_id": "a"})).contains("running"));
    assert!(call("task_edit", json!({"id": "b", "removeBlockedBy": "gate"})).contains("error: some(forbidden)"));

    let arguments = ["call", "task_get", r#"{"id": "b"}"#];
    assert_eq!(run(stock(project.root()).args(arguments)).json(), run(native(project.root()).args(arguments)).json());
}
