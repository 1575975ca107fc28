//! A record's fields. Each is taken out as it is understood, so that what is left is exactly what was not.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDateTime};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use taskstore_rules::Timestamp;

/// Unparsed, because a number can be an id, and 3.10 is not 3.1.
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// `None` unless `json` is an object. A `null` field counts as absent.
    pub fn of(json: &'a RawValue) -> Option<Self> {
        let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(json.get()).ok()?;
        fields.retain(|_, value| value.get() != "null");
        Some(Self(fields))
    }

    pub fn get(&self, name: &str) -> Option<&'a RawValue> {
        self.0.get(name).copied()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(name, value)| (name.as_str(), *value))
    }

    /// The first of `names` that `read` understands.
    pub fn take<T>(&mut self, names: &[&str], read: impl Fn(&'a RawValue) -> Option<T>) -> Option<T> {
        let (name, value) = names.iter().find_map(|name| Some((name, read(self.get(name)?)?)))?;
        self.0.remove(*name);
        Some(value)
    }

    /// Text that is not blank. A blank one is dropped.
    pub fn text(&mut self, names: &[&str]) -> Option<String> {
        names.iter().filter_map(|name| self.take(&[name], scalar)).find(|text| !text.trim().is_empty())
    }

    /// The items of all of `names`.
    pub fn list(&mut self, names: &[&str]) -> Vec<String> {
        let texts = |json| items(json).into_iter().map(scalar).collect::<Option<Vec<_>>>();
        let all = names.iter().filter_map(|name| self.take(&[name], texts)).flatten();
        all.filter(|text| !text.trim().is_empty()).collect()
    }

    /// Programs write the year 1 or zero for never.
    pub fn time(&mut self, names: &[&str]) -> Option<Timestamp> {
        self.take(names, |json| millis(&scalar(json)?)).filter(|millis| *millis > 0).map(Timestamp::from_unix_millis)
    }

    pub fn rest(self) -> Map<String, Value> {
        self.0.into_iter().map(|(name, json)| (name, value(json))).collect()
    }
}

/// What a parser cannot hold, such as too deep a nesting, is kept as its text.
pub fn value(json: &RawValue) -> Value {
    serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().into())
}

/// A string's text, or a number as it is written.
pub fn scalar(json: &RawValue) -> Option<String> {
    let is_number = json.get().starts_with(|it: char| it == '-' || it.is_ascii_digit());
    if is_number { Some(json.get().to_owned()) } else { serde_json::from_str(json.get()).ok() }
}

/// The items of a list, or one bare item.
pub fn items(json: &RawValue) -> Vec<&RawValue> {
    let items: Vec<&RawValue> = serde_json::from_str(json.get()).unwrap_or_else(|_| vec![json]);
    items.into_iter().filter(|item| item.get() != "null").collect()
}

/// A time without an offset is taken for UTC.
pub fn millis(text: &str) -> Option<i64> {
    if let Ok(number) = text.parse::<f64>() {
        // As seconds, anything larger would lie beyond the year 5000.
        return Some(if number > 1e11 { number } else { number * 1e3 } as i64);
    }
    let text = text.trim().replacen(' ', "T", 1);
    let with_offset = text.parse::<DateTime<chrono::FixedOffset>>().map(|time| time.timestamp_millis());
    with_offset.or_else(|_| text.parse::<NaiveDateTime>().map(|time| time.and_utc().timestamp_millis())).ok()
}
