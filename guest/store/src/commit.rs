//! A transaction as the log keeps it: the new value of each field that changed.
//!
//! Values, not requests: replaying needs no rules, so a later change of rules cannot rewrite history. Fields, not
//! whole tasks: a heartbeat stays small however long the description is.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use taskstore_rules::{
    Caller, Change, Custody, Digest, Holder, Imported, Origin, Record, Status, StoredTask, TaskId, Timestamp,
};

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    pub at: Timestamp,
    pub agent: String,
    pub operation: String,
    pub changes: Vec<Entry>,
}

impl Commit {
    pub fn new(at: Timestamp, caller: &Caller, operation: &str, changes: Vec<Change>) -> Self {
        let changes = changes.into_iter().map(|change| Entry::of(&change)).collect();
        Self { at, agent: caller.agent.clone(), operation: operation.to_owned(), changes }
    }
}

/// The change to one task. A task that does not exist starts as [`Record::blank`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    pub id: TaskId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: TaskPatch,
    #[serde(default, skip_serializing_if = "is_default")]
    custody: CustodyPatch,
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete: bool,
}

impl Entry {
    pub fn of(change: &Change) -> Self {
        let blank = Record::blank(change.id.clone());
        let before = change.before.as_deref().unwrap_or(&blank);
        let after = change.after.as_deref().unwrap_or(before);
        Self {
            id: change.id.clone(),
            set: TaskPatch::between(&before.task, &after.task),
            custody: CustodyPatch::between(&before.custody, &after.custody),
            delete: change.after.is_none(),
        }
    }

    pub fn apply(self, record: &mut Record) {
        self.set.apply(&mut record.task);
        self.custody.apply(&mut record.custody);
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Tells a field that is set to `null` from one that is left out.
fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

macro_rules! patch {
    ($patch:ident for $whole:ident $(except $fixed:ident)? { $($field:ident: $type:ty,)* }) => {
        #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $patch {
            $(
                #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
                $field: Option<$type>,
            )*
        }

        impl $patch {
            fn between(before: &$whole, after: &$whole) -> Self {
                // Without `..`, so that a new field does not compile until it is journalled too.
                let $whole { $($fixed: _,)? $($field,)* } = after;
                Self { $($field: (before.$field != *$field).then(|| $field.to_owned()),)* }
            }

            fn apply(self, whole: &mut $whole) {
                $(if let Some(value) = self.$field {
                    whole.$field = value;
                })*
            }
        }
    };
}

patch!(TaskPatch for StoredTask except id {
    subject: String,
    description: Option<String>,
    blocked_by: Vec<TaskId>,
    parent: Option<TaskId>,
    priority: u8,
    labels: Vec<String>,
    review: bool,
    max_attempts: u32,
    extra: Option<Value>,
    status: Status,
    owner: Option<String>,
    lease_expires_at: Option<Timestamp>,
    claim: Option<u64>,
    failures: u32,
    not_before: Option<Timestamp>,
    reason: Option<String>,
    answer: Option<String>,
    checkpoint: Option<String>,
    artifacts: Vec<String>,
    result: Option<String>,
    evidence: Vec<String>,
    error: Option<String>,
    origin: Option<Origin>,
    created_by: String,
    completed_by: Option<String>,
    verified_by: Option<String>,
    created_at: Timestamp,
    updated_at: Timestamp,
    version: u64,
    schema_version: u32,
});

patch!(CustodyPatch for Custody {
    definition: Digest,
    sealed: bool,
    holder: Option<Holder>,
    settlement: Option<Digest>,
    imported: Option<Imported>,
});
