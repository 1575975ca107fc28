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
    /// Set where a new log only retells the commit: its changes are in the snapshot already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub past: bool,
    /// Set where the entries are the whole tasks with which a new log starts, and no events.
    #[serde(default, skip_serializing_if = "is_default")]
    pub snapshot: Option<Snapshot>,
    pub changes: Vec<Entry>,
}

/// What a store knows besides its tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Snapshot {
    pub totals: Totals,
    pub deleted: Vec<Digest>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Totals {
    /// The first commit's checksum, which tells this store from any other.
    pub identity: u64,
    /// The latest place in creation order.
    pub created: u64,
    pub last_claim: u64,
}

impl Commit {
    pub fn new(at: Timestamp, caller: &Caller, operation: &str, changes: Vec<Change>) -> Self {
        let changes = changes.into_iter().map(|change| Entry::of(&change)).collect();
        Self { at, agent: caller.agent.clone(), operation: operation.to_owned(), past: false, snapshot: None, changes }
    }

    /// The same commit with other entries.
    pub fn with(&self, changes: Vec<Entry>) -> Self {
        let (agent, operation, snapshot) = (self.agent.clone(), self.operation.clone(), self.snapshot.clone());
        Self { at: self.at, agent, operation, past: self.past, snapshot, changes }
    }

    /// Whether it only renews leases.
    pub fn is_heartbeat(&self) -> bool {
        matches!(self.operation.as_str(), "keep_alive" | "renew")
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
    /// Set where the entry is a whole task: its place in creation order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub order: Option<u64>,
    /// In a snapshot: the commit that last changed the task.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: Option<u64>,
}

impl Entry {
    pub fn of(change: &Change) -> Self {
        let blank = Record::blank(change.id.clone());
        let before = change.before.as_deref().unwrap_or(&blank);
        let after = change.after.as_deref().unwrap_or(before);
        Self { delete: change.after.is_none(), ..Self::between(before, after) }
    }

    /// A task as of commit `sequence`, needing no earlier entry.
    pub fn whole(record: &Record, sequence: u64) -> Self {
        let entry = Self::between(&Record::blank(record.task.id.clone()), record);
        Self { order: Some(record.order), sequence: Some(sequence), ..entry }
    }

    /// The removal of a task by commit `sequence`.
    pub fn removal(id: TaskId, sequence: u64) -> Self {
        Self { sequence: Some(sequence), ..Self::of(&Change { id, before: None, after: None }) }
    }

    fn between(before: &Record, after: &Record) -> Self {
        Self {
            id: after.task.id.clone(),
            set: TaskPatch::between(&before.task, &after.task),
            custody: CustodyPatch::between(&before.custody, &after.custody),
            delete: false,
            order: None,
            sequence: None,
        }
    }

    /// The task after this entry. A new one takes the entry's place in creation order, or else `next_order`.
    pub fn apply(self, before: Option<&Record>, next_order: u64) -> Record {
        let mut record = match before.filter(|_| self.order.is_none()) {
            Some(before) => before.clone(),
            None => Record { order: self.order.unwrap_or(next_order), ..Record::blank(self.id) },
        };
        self.set.apply(&mut record.task);
        self.custody.apply(&mut record.custody);
        record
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
