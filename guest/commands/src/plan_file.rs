//! Reads a plan: `{"tasks": [...]}` or the bare list, as JSON or YAML.

use std::fmt;
use std::io::{self, Read};
use std::marker::PhantomData;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use taskstore_rules::request::NewTask;
use taskstore_rules::{Error, Result, limits};

pub fn read(path: &Path, source: io::Result<impl Read>) -> Result<Vec<NewTask>> {
    let name = if path == Path::new("-") { "standard input".into() } else { path.to_string_lossy() };
    let unreadable = |cause| {
        Error::invalid("file", format!("Cannot read {name}: {cause}."), "Name a readable file in UTF-8 or UTF-16.")
    };
    let mut bytes = Vec::new();
    source.and_then(|source| source.take(limits::PLAN_BYTES as u64 + 1).read_to_end(&mut bytes)).map_err(unreadable)?;
    if bytes.len() > limits::PLAN_BYTES {
        return Err(Error::over_limit("plan", limits::PLAN_BYTES, "bytes", "Split it into several plans."));
    }
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes.as_slice());
    let text = io::read_to_string(decoder).map_err(unreadable)?;
    drop(bytes);

    // YAML would read broken JSON too, but not always as its author meant it.
    let is_yaml = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("yaml") || it.eq_ignore_ascii_case("yml"));
    let tasks = if text.trim().is_empty() {
        Err("it is empty".to_owned())
    } else if !is_yaml && text.trim_start().starts_with(['{', '[']) {
        from_json(&text)
    } else {
        from_yaml(&text)
    };
    tasks.map_err(|cause| {
        let hint = r#"A plan is a list of tasks such as {"id": "b", "subject": "…", "blockedBy": ["a"]}."#;
        Error::invalid("file", format!("The plan in {name} is not valid: {cause}."), hint)
    })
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

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list))
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Vec<T>, A::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Wrapped<T> {
            tasks: Vec<T>,
        }
        Wrapped::deserialize(MapAccessDeserializer::new(object)).map(|wrapped| wrapped.tasks)
    }
}

/// An entry whose ids may be whole numbers. YAML needs no such care: its scalars can be read as they are written.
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
        while let Some((name, mut value)) = object.next_entry::<String, Value>()? {
            if matches!(name.as_str(), "id" | "key" | "parent" | "blockedBy") {
                numbers_to_text(&mut value);
            }
            fields.push((name, value));
        }
        let fields = MapDeserializer::<_, serde_json::Error>::new(fields.into_iter());
        serde_path_to_error::deserialize(fields).map_err(de::Error::custom)
    }
}

fn numbers_to_text(value: &mut Value) {
    match value {
        Value::Number(number) if number.is_u64() => *value = Value::String(number.to_string()),
        Value::Array(items) => items.iter_mut().for_each(numbers_to_text),
        _ => {}
    }
}
