//! Reads arguments as models write them. Any form whose meaning is plain is taken; a name that is not known never is.

use itertools::Itertools;
use serde_json::{Map, Value};
use taskstore_rules::{Error, Result, json};

use crate::catalogue::{Kind, PLAN_ENTRY, Parameter};

/// The arguments under their names in the request, without absent ones.
pub fn read(parameters: &[Parameter], text: &str) -> Result<Map<String, Value>> {
    let value = if text.trim().is_empty() { Value::Null } else { json::parse("The JSON of the arguments", text)? };
    fields(parameters, value)
}

fn fields(parameters: &[Parameter], value: Value) -> Result<Map<String, Value>> {
    let hint = || match parameters {
        [] => "It takes no arguments.".to_owned(),
        _ => format!("It takes an object with: {}.", parameters.iter().map(|it| it.name).format(", ")),
    };
    let given = match unquoted(value) {
        Value::Object(given) => given,
        Value::Null => Map::new(),
        _ => return Err(Error::invalid("arguments", "The arguments are not a JSON object.", hint())),
    };
    let mut fields = Map::new();
    for (name, value) in given {
        let known = parameters.iter().find(|it| it.name == name || it.aliases.contains(&name.as_str()));
        let parameter =
            known.ok_or_else(|| Error::invalid(&name, format!("There is no argument `{name}`."), hint()))?;
        // Models fill in what they do not use. Taken at its word, a blank would erase a description.
        if value.as_str().is_some_and(|text| text.trim().is_empty()) {
            continue;
        }
        let value = loosen(parameter, value)?;
        if value.is_null() || value.as_array().is_some_and(|items| items.is_empty() && !parameter.is_required) {
            continue;
        }
        if fields.get(parameter.field).is_some_and(|earlier| *earlier != value) {
            let message = format!("`{}` is given twice, under two names, with different values.", parameter.name);
            return Err(Error::invalid(parameter.name, message, hint()));
        }
        fields.insert(parameter.field.to_owned(), value);
    }
    match parameters.iter().find(|it| it.is_required && !fields.contains_key(it.field)) {
        Some(Parameter { name, .. }) => Err(Error::invalid(name, format!("`{name}` is missing or blank."), hint())),
        None => Ok(fields),
    }
}

/// Gives a field of a planned task its proper type. A field that tools do not know is left as it is.
pub fn loosen_task_field(name: &str, value: Value) -> Result<Value> {
    match PLAN_ENTRY.iter().find(|parameter| parameter.name == name) {
        Some(parameter) => loosen(parameter, value),
        None => Ok(value),
    }
}

fn loosen(parameter: &Parameter, value: Value) -> Result<Value> {
    if value.is_null() {
        return Ok(value);
    }
    let (loosened, expected) = match parameter.kind {
        Kind::Text => (text(value).map(Value::String), "a string".to_owned()),
        Kind::Texts => (items(value).map(text).collect(), "a list of strings".to_owned()),
        Kind::Integer => (integer(&unquoted(value)).map(Value::from), "a whole number, 0 or more".to_owned()),
        Kind::Flag => (text(value).and_then(|word| flag(&word)).map(Value::Bool), "true or false".to_owned()),
        Kind::OneOf(words) => {
            let word = text(value).map(|word| word.trim().to_lowercase());
            (word.filter(|word| words.contains(&word.as_str())).map(Value::String), words.join(" or "))
        }
        Kind::Tasks => return items(value).zip(1..).map(entry).collect(),
    };
    let name = parameter.name;
    loosened.ok_or_else(|| Error::invalid(name, format!("`{name}` must be {expected}."), "Correct it, and call again."))
}

fn entry((value, number): (Value, usize)) -> Result<Value> {
    let in_entry = |error: Error| Error { message: format!("Entry {number}: {}", error.message), ..error };
    fields(PLAN_ENTRY, value).map(Value::Object).map_err(in_entry)
}

/// What a string holds, if that is JSON.
fn unquoted(value: Value) -> Value {
    value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value)
}

/// A list, that list inside a string, or one bare item.
fn items(value: Value) -> impl Iterator<Item = Value> {
    let is_quoted = |text: &str| text.trim_start().starts_with('[') || text.trim() == "null";
    let items = match if value.as_str().is_some_and(is_quoted) { unquoted(value) } else { value } {
        Value::Array(items) => items,
        item => vec![item],
    };
    items.into_iter().filter(|item| !item.is_null() && item.as_str().is_none_or(|text| !text.trim().is_empty()))
}

fn text(value: Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text),
        Value::Array(mut items) if items.len() == 1 => items.pop().and_then(text),
        // A fraction has lost its spelling: the id 1.10 would become 1.1.
        Value::Number(number) if number.is_f64() => None,
        Value::Null | Value::Array(_) | Value::Object(_) => None,
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
    }
}

fn integer(value: &Value) -> Option<u64> {
    let whole = value.as_f64().filter(|number| number.fract() == 0.0 && *number >= 0.0);
    value.as_u64().or(whole.map(|number| number as u64))
}

fn flag(word: &str) -> Option<bool> {
    match word.trim().to_lowercase().as_str() {
        "true" | "yes" | "1" => Some(true),
        "false" | "no" | "0" => Some(false),
        _ => None,
    }
}
