//! Reads a plan: `{"tasks": [...]}` or the bare list, as JSON or YAML.

use std::marker::PhantomData;
use std::path::Path;
use std::{fmt, iter};

use serde::de::value::{MapAccessDeserializer, MapDeserializer};
use serde::de::{self, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use taskstore_rules::request::NewTask;
use taskstore_rules::{Error, Result, limits};
use taskstore_tools::loosen_task_field;

use crate::input;

pub fn read(path: &Path) -> Result<Vec<NewTask>> {
    parse(path, &input::read(path, "plan")?)
}

/// The tasks in `text`, which is from the plan file at `path`.
pub fn parse(path: &Path, text: &str) -> Result<Vec<NewTask>> {
    let (name, text) = (input::name(path), without_fence(text));

    // YAML would read broken JSON too, but not always as its author meant it.
    let is_yaml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
    let tasks = if text.trim().is_empty() {
        Err("it is empty".to_owned())
    } else if !is_yaml && text.trim_start().starts_with(['{', '[']) {
        from_json(text)
    } else {
        from_yaml(text)
    };
    if tasks.as_ref().is_ok_and(|tasks| tasks.len() > limits::PLAN_TASKS) {
        return Err(Error::over_limit("plan", limits::PLAN_TASKS, "tasks", "Split it into several plans."));
    }
    tasks.map_err(|cause| {
        let hint = r#"A plan is a list of tasks such as {"id": "b", "subject": "…", "blockedBy": ["a"]}."#;
        Error::invalid("file", format!("The plan in {name} is not valid: {cause}."), hint)
    })
}

/// A model's answer often comes in a Markdown code fence. The line break after it stays, so lines keep their numbers.
fn without_fence(text: &str) -> &str {
    let inside = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    inside.map_or(text, |inside| inside.trim_start_matches(|it: char| it.is_ascii_alphabetic()))
}

fn from_json(text: &str) -> Result<Vec<NewTask>, String> {
    let Entries::<JsonEntry>(entries) = serde_json::from_str(text).map_err(|cause| cause.to_string())?;
    Ok(entries.into_iter().map(|JsonEntry(task)| task).collect())
}

fn from_yaml(text: &str) -> Result<Vec<NewTask>, String> {
    // The parser's own budget suits configuration files. Here it only has to stop aliases from multiplying a plan.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: limits::PLAN_BYTES,
            max_nodes: limits::PLAN_BYTES,
            max_total_scalar_bytes: limits::PLAN_BYTES,
            max_depth: 2 * limits::EXTRA_DEPTH,
            max_aliases: limits::PLAN_BYTES,
            max_merge_keys: limits::PLAN_TASKS,
            enforce_alias_anchor_ratio: false,
        },
        leading_zero_numbers_as_strings: true,
        coerce_quoted_scalars: true,
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map(|Entries(tasks)| tasks).map_err(|cause| cause.to_string())
}

struct Entries<T>(Vec<T>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Entries<T> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(EitherShape(PhantomData)).map(Self)
    }
}

struct EitherShape<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EitherShape<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of tasks, or an object with such a list in `tasks`")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
        // One too many is enough to refuse the plan.
        let entries = iter::from_fn(|| list.next_element().transpose()).take(limits::PLAN_TASKS + 1);
        let entries = entries.collect::<Result<Vec<T>, _>>()?;
        while entries.len() > limits::PLAN_TASKS && list.next_element::<IgnoredAny>()?.is_some() {}
        Ok(entries)
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Vec<T>, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wrapped<T> {
            tasks: Entries<T>,
        }
        Wrapped::deserialize(MapAccessDeserializer::new(object)).map(|wrapped| wrapped.tasks.0)
    }
}

/// An entry whose values are read as loosely as a tool's. YAML needs no such care: its scalars have no fixed type.
struct JsonEntry(NewTask);

impl<'de> Deserialize<'de> for JsonEntry {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Fields).map(Self)
    }
}

struct Fields;

impl<'de> Visitor<'de> for Fields {
    type Value = NewTask;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a subject")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<NewTask, A::Error> {
        // A list, not a map, so that a field that is given twice is still noticed.
        let mut fields = Vec::new();
        while let Some((name, value)) = object.next_entry::<String, Value>()? {
            let value = loosen_task_field(&name, value);
            fields.push((name, value.map_err(|error| de::Error::custom(error.message.trim_end_matches('.')))?));
        }
        let fields = MapDeserializer::<_, serde_json::Error>::new(fields.into_iter());
        serde_path_to_error::deserialize(fields).map_err(de::Error::custom)
    }
}
