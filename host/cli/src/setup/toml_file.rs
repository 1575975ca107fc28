//! Adds tables to a TOML file, and leaves its order, layout and comments as they are.

use serde::Serialize;
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item, Table, TableLike};

use super::Addition;

/// Returns the new text, and the additions that were missing.
pub fn add<'a>(text: &str, additions: &'a [Addition]) -> Result<(String, Vec<&'a Addition>), String> {
    let mut document: DocumentMut = text.parse().map_err(|cause: toml_edit::TomlError| {
        let line = cause.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
        format!("{} on line {line}", cause.message().trim_end())
    })?;
    let mut added = Vec::new();
    for addition in additions {
        let (last, parents) = addition.path.split_last().expect("a path names something");
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in parents {
            let mut headless = Table::new();
            headless.set_implicit(true);
            let item = table.entry(name).or_insert(Item::Table(headless));
            table = item.as_table_like_mut().ok_or_else(|| format!("`{name}` is not a table"))?;
        }
        if !table.contains_key(last) {
            let value = Item::Value(addition.value.serialize(ValueSerializer::new()).map_err(|it| it.to_string())?);
            table.insert(last, value.into_table().map_or_else(|value| value, Item::Table));
            added.push(addition);
        }
    }
    // The parser drops carriage returns.
    let new = document.to_string();
    Ok((if text.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new }, added))
}
