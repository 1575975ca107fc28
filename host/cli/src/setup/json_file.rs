//! Adds to a JSON file, and leaves its order, layout and comments as they are.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;

use super::Addition;

/// Returns the new text, and the additions that were missing.
pub fn add<'a>(text: &str, additions: &'a [Addition], comments: bool) -> Result<(String, Vec<&'a Addition>), String> {
    let options = ParseOptions {
        allow_comments: comments,
        allow_loose_object_property_names: false,
        allow_trailing_commas: false,
        allow_missing_commas: false,
        allow_single_quoted_strings: false,
        allow_hexadecimal_numbers: false,
        allow_unary_plus_numbers: false,
        allow_bare_decimal_point_numbers: false,
        allow_non_finite_numbers: false,
        allow_extended_string_escapes: false,
    };
    let root = CstRootNode::parse(text, &options).map_err(|cause| cause.to_string())?;
    let top = root.object_value_or_create().ok_or("it is not a JSON object")?;
    let mut added = Vec::new();
    for addition in additions {
        let (last, parents) = addition.path.split_last().expect("a path names something");
        let object = parents.iter().try_fold(top.clone(), |object, name| {
            object.object_value_or_create(name).ok_or_else(|| format!("`{name}` is not an object"))
        })?;
        match addition.is_like {
            None if object.get(last).is_some() => continue,
            None => drop(object.append(last, input(&addition.value))),
            Some(is_like) => {
                let list = object.array_value_or_create(last).ok_or_else(|| format!("`{last}` is not a list"))?;
                let mut items = list.elements().into_iter().filter_map(|item| item.to_serde_value());
                if items.any(|item| is_like(&item, &addition.value)) {
                    continue;
                }
                list.append(input(&addition.value));
            }
        }
        added.push(addition);
    }
    Ok((root.to_string(), added))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(fields.iter().map(|(k, v)| (k.clone(), input(v))).collect()),
    }
}
