//! Checks on text from callers, and ways to name it in a message.

use itertools::Itertools;

use crate::reply::Counts;
use crate::{Error, Result, limits};

const SHORTEN: &str = "Shorten it; keep long material in a file and name the file.";

pub fn check_present(field: &str, text: &str) -> Result<()> {
    if text.trim().is_empty() {
        return Err(Error::invalid(field, format!("{field} is empty."), format!("Give a non-blank {field}.")));
    }
    Ok(())
}

pub fn check_chars(field: &str, text: &str, limit: usize) -> Result<()> {
    if text.len() > limit && text.chars().nth(limit).is_some() {
        return Err(Error::over_limit(field, limit, "characters", SHORTEN));
    }
    Ok(())
}

pub fn check_bytes(field: &str, bytes: usize) -> Result<()> {
    if bytes > limits::TEXT_BYTES {
        return Err(Error::over_limit(field, limits::TEXT_BYTES, "bytes", SHORTEN));
    }
    Ok(())
}

/// Long text that must be there.
pub fn required(field: &str, text: &str) -> Result<String> {
    check_present(field, text)?;
    check_bytes(field, text.len())?;
    Ok(text.to_owned())
}

/// Long text where blank means absent.
pub fn optional(field: &str, text: Option<&str>) -> Result<Option<String>> {
    text.filter(|text| !text.trim().is_empty()).map(|text| required(field, text)).transpose()
}

/// `items` in order and without repeats, of which there may be `limit`.
pub fn distinct<T: Clone + Eq + std::hash::Hash>(
    field: &str,
    items: impl IntoIterator<Item = T>,
    limit: usize,
) -> Result<Vec<T>> {
    let items: Vec<T> = items.into_iter().unique().take(limit + 1).collect();
    if items.len() > limit {
        return Err(Error::over_limit(field, limit, "entries", "Name fewer, or split the task."));
    }
    Ok(items)
}

/// A list of short names: trimmed, in order and without repeats.
pub fn names<'a>(
    field: &str,
    items: impl IntoIterator<Item = &'a String>,
    limit: usize,
    chars: usize,
) -> Result<Vec<String>> {
    let names = distinct(field, items.into_iter().map(|item| item.trim()), limit)?;
    if names.contains(&"") {
        return Err(Error::invalid(field, format!("{field} has a blank entry."), "Remove the entry."));
    }
    names.into_iter().map(|name| check_chars(field, name, chars).map(|()| name.to_owned())).collect()
}

/// Text from a caller, cut to fit in a message.
pub fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Ids for a message. The error's details carry the whole list.
pub fn listed(ids: &[impl std::fmt::Display]) -> String {
    some_of(ids, 10)
}

/// Up to `most` ids, and the number of the rest.
pub fn some_of(ids: &[impl std::fmt::Display], most: usize) -> String {
    let shown = ids.iter().take(most).join(", ");
    if ids.len() > most { format!("{shown} and {} more", ids.len() - most) } else { shown }
}

/// Such as "2 ready, 1 blocked". Empty if there are no tasks.
pub fn tally(counts: &Counts) -> String {
    counts.iter().filter(|(_, count)| **count > 0).map(|(state, count)| format!("{count} {state}")).join(", ")
}
