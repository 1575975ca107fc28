//! Our own task files and exports. A program wrote these, so a field that is not understood is damage.

use serde_json::value::RawValue;
use serde_json::{Value, json};
use taskstore_rules::batch::Incoming;
use taskstore_rules::{Error, Result, SCHEMA_VERSION, Status, StoredTask, TaskId};

use crate::fields::{self, Fields, scalar};
use crate::source::malformed;
use crate::{Found, Kind};

fn version(fields: &Fields<'_>) -> Option<u64> {
    Some(scalar(fields.get("schemaVersion")?)?.parse::<f64>().ok()? as u64)
}

/// Our versions start at 2, after the 1 of the programs that came before.
pub fn is_ours(fields: &Fields<'_>) -> bool {
    version(fields).is_some_and(|version| version >= 2)
}

pub fn read(file: &str, json: &RawValue, mut fields: Fields<'_>) -> Result<Found> {
    if let Some(newer) = version(&fields).filter(|version| *version > u64::from(SCHEMA_VERSION)) {
        return Err(Error::too_new(&format!("The schemaVersion of {file}"), newer, SCHEMA_VERSION));
    }
    if let Some(missing) = ["id", "subject", "status"].into_iter().find(|name| !fields.has(name)) {
        return Err(malformed(format_args!("missing field `{missing}`")));
    }
    let name = fields.text(&["id"]).ok_or_else(|| malformed("the id is not a string"))?;
    let is_list = fields.get("blockedBy").is_some_and(|json| json.get().starts_with('['));
    let blocked_by = if is_list { fields.list(&["blockedBy"]) } else { Vec::new() };
    let parent = fields.text(&["parent"]);
    let order = fields.take(&["order"], |json| json.get().parse().ok()).unwrap_or(0);

    let mut task = json!(StoredTask::blank(stand_in()));
    for (field, json) in fields.entries() {
        match task.get_mut(field) {
            Some(slot) => *slot = retyped(fields::value(json), slot),
            // What a task file or a reply has besides the task.
            None if ["sequence", "checksum", "state", "waitingOn", "blocks"].contains(&field) => {}
            None => return Err(malformed(format_args!("unknown field `{field}`"))),
        }
    }
    let mut task: StoredTask = serde_path_to_error::deserialize(task).map_err(malformed)?;
    if task.status != Status::InProgress {
        (task.owner, task.lease_expires_at) = (None, None);
    }
    task.version = task.version.max(1);
    let incoming = Incoming { task, token: None, is_native: true };
    let (file, json) = (file.to_owned(), json.get().to_owned());
    Ok(Found {
        name,
        file,
        incoming,
        blocked_by,
        blocks: Vec::new(),
        parent,
        order,
        kind: Kind::Native,
        is_in_conflict: false,
        json,
    })
}

/// Undoes what spreadsheets and other tools do to a whole number.
fn retyped(value: Value, default: &Value) -> Value {
    let number = value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|it| it.fract() == 0.0 && *it >= 0.0);
    number.filter(|_| default.is_u64() && !value.is_u64()).map_or(value, |number| json!(number as u64))
}

/// Until a record's name has been mapped to an id.
pub fn stand_in() -> TaskId {
    TaskId::new("0").expect("a digit is an id")
}
