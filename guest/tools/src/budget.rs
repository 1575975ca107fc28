//! Keeps a reply within a size, and marks each cut.
//!
//! Sizes are those on the wire, where the reply's JSON is itself a JSON string and so is escaped twice.

use serde_json::{Map, Value};

/// 16 KB, less room for a protocol's envelope.
pub const REPLY: usize = 15_500;
/// 4,000 bytes, less the same.
pub const DEFAULT_LIST: usize = 3_600;

const CUT: &str = "…[cut]";
/// Enough for any id, and little enough that every field of a task fits at this length.
const SHORTEST_TEXT: usize = 80;

pub fn size(value: &Value) -> usize {
    Value::String(value.to_string()).to_string().len()
}

/// The longest start of `text` that takes up at most `bytes`.
pub fn start_of(text: &str, bytes: usize) -> &str {
    let mut used = 0;
    let is_over = |(_, character): &(usize, char)| {
        used += match character {
            '"' | '\\' => 4,
            '\n' | '\r' | '\t' => 3,
            '\0'..' ' => 7,
            _ => character.len_utf8(),
        };
        used > bytes
    };
    &text[..text.char_indices().find(is_over).map_or(text.len(), |(end, _)| end)]
}

/// `reply` whole if it fits. Otherwise its longest lists and texts are cut alike, and `read_on` is added.
pub fn fit(reply: Value, read_on: &str) -> Value {
    if size(&cut(&reply, usize::MAX, REPLY)) <= REPLY {
        return reply;
    }
    let attempt = |items, bytes| {
        let mut shorter = cut(&reply, items, bytes);
        shorter["cut"] = read_on.into();
        shorter
    };
    // Lists give way until each text can have a useful length, and then texts get all the room that is left.
    let items = [400, 200, 50, 20, 8, 3].into_iter().find(|&items| size(&attempt(items, 1_000)) <= REPLY).unwrap_or(2);
    let lengths: Vec<usize> = (SHORTEST_TEXT..REPLY).step_by(40).collect();
    let fitting = lengths.partition_point(|&bytes| size(&attempt(items, bytes)) <= REPLY);
    attempt(items, lengths[fitting.saturating_sub(1)])
}

/// `value` with at most `items` in each list, and `bytes` in each text.
pub fn cut(value: &Value, items: usize, bytes: usize) -> Value {
    let cut_text = |text: &str| match start_of(text, bytes) {
        start if start.len() < text.len() => format!("{start}{CUT}"),
        whole => whole.to_owned(),
    };
    match value {
        Value::String(text) => cut_text(text).into(),
        Value::Array(list) => {
            let rest = (list.len() > items).then(|| format!("{CUT} {} more", list.len() - items).into());
            list.iter().take(items).map(|item| cut(item, items, bytes)).chain(rest).collect()
        }
        Value::Object(fields) => {
            // Always room for the fields of a task.
            let most = items.max(40);
            let kept = fields.iter().take(most).map(|(name, field)| (cut_text(name), cut(field, items, bytes)));
            let rest = (fields.len() > most).then(|| (CUT.to_owned(), format!("{} more", fields.len() - most).into()));
            kept.chain(rest).collect::<Map<_, _>>().into()
        }
        _ => value.clone(),
    }
}
