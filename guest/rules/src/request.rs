//! One type for each operation. Each has `new` for what it must have, and a chainable setter for every field.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

/// A value that a setter takes for a field of type `T`.
pub trait Argument<T> {
    /// Converts the value.
    fn into_field(self) -> T;
}

impl<S: AsRef<str>> Argument<String> for S {
    fn into_field(self) -> String {
        self.as_ref().to_owned()
    }
}

impl<T, A: Argument<T>> Argument<Option<T>> for A {
    fn into_field(self) -> Option<T> {
        Some(Argument::<T>::into_field(self))
    }
}

impl<T, I: IntoIterator<Item: Argument<T>>> Argument<Vec<T>> for I {
    fn into_field(self) -> Vec<T> {
        self.into_iter().map(Argument::into_field).collect()
    }
}

macro_rules! taken_as_they_are {
    ($($type:ty),*) => {$(
        impl Argument<$type> for $type {
            fn into_field(self) -> Self {
                self
            }
        }
    )*};
}

taken_as_they_are!(bool, u8, u32, u64, Value, Order, Side, NewTask, SourceFile);

fn null_as_absent<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or_default())
}

fn is_absent<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares requests. In their JSON an unknown field is an error, and `null` means absent.
macro_rules! requests {
    ($(
        $(#[$doc:meta])*
        $name:ident($($required:ident: $required_type:ty),*) { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $(
                #[doc = concat!("Required: the `", stringify!($required), "`.")]
                #[serde(default, deserialize_with = "null_as_absent")]
                pub $required: $required_type,
            )*
            $(
                $(#[$field_doc])*
                #[serde(default, deserialize_with = "null_as_absent", skip_serializing_if = "is_absent")]
                pub $field: $type,
            )*
        }

        impl $name {
            /// The request with nothing optional set.
            pub fn new($($required: impl Argument<$required_type>),*) -> Self {
                Self { $($required: $required.into_field(),)* $($field: Default::default(),)* }
            }

            $(
                $(#[$field_doc])*
                #[must_use]
                pub fn $field(mut self, $field: impl Argument<$type>) -> Self {
                    self.$field = $field.into_field();
                    self
                }
            )*
        }
    )*};
}

requests! {
    /// Creates a task, alone or as an entry of a [`Plan`].
    NewTask(subject: String) {
        /// The id to use, which makes the request safe to repeat. Random if absent.
        id: Option<String>,
        /// In a plan only: a name by which the other entries refer to this one.
        key: Option<String>,
        /// All that an agent needs to do the work.
        description: Option<String>,
        /// The tasks that must be completed first.
        blocked_by: Vec<String>,
        /// The task that this one is a part of.
        parent: Option<String>,
        /// 0 (first) to 4; 2 if absent.
        priority: Option<u8>,
        /// Names to filter by.
        labels: Vec<String>,
        /// Whether another agent must approve the result.
        review: bool,
        /// The number of failures at which to give up; 3 if absent.
        max_attempts: Option<u32>,
        /// Any JSON.
        extra: Option<Value>,
    }

    /// Creates many tasks and edges, in any order, all or nothing.
    Plan(tasks: Vec<NewTask>) {
        /// Edits tasks that exist already to match their entries.
        update: bool,
        /// Reports what would change, and changes nothing.
        dry_run: bool,
    }

    /// Changes the work fields of an unfinished task. Absent fields stay as they are.
    Edit(id: String) {
        /// The new subject.
        subject: Option<String>,
        /// The new description; empty removes it.
        description: Option<String>,
        /// Tasks to wait for as well.
        add_blockers: Vec<String>,
        /// Tasks to wait for no longer.
        remove_blockers: Vec<String>,
        /// The new parent; empty removes it.
        parent: Option<String>,
        /// The new priority.
        priority: Option<u8>,
        /// Labels to add.
        add_labels: Vec<String>,
        /// Labels to remove.
        remove_labels: Vec<String>,
        /// Whether another agent must approve the result.
        review: Option<bool>,
        /// The new attempt limit.
        max_attempts: Option<u32>,
        /// The new `extra`, which replaces the old.
        extra: Option<Value>,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Takes a task under a lease: the one named, or else the first that can start.
    Claim() {
        /// The task to take.
        id: Option<String>,
        /// Without an id: takes only a task with this label.
        label: Option<String>,
        /// Seconds until others may take over; 300 if absent, clamped to 30–3,600.
        lease: Option<u32>,
        /// Seconds to wait for a task to become claimable.
        wait: Option<u32>,
        /// With an id: refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Returns what the caller holds; else claims its own reclaimable task; else claims the next.
    Resume() {
        /// The lease of a new claim, as in [`Claim`].
        lease: Option<u32>,
    }

    /// Saves progress on a held task, and renews its lease.
    Checkpoint(id: String, summary: String) {
        /// Things made, added to those already listed.
        artifacts: Vec<String>,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Renews the lease on a held task.
    Renew(id: String) {
        /// Seconds from now; as long as it was claimed for if absent.
        lease: Option<u32>,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Renews each of the caller's leases that is a third used up. Long-running hosts send this on a timer.
    KeepAlive() {}

    /// Gives a held task back, with its checkpoint and artifacts.
    Release(id: String) {
        /// Tasks that it must now wait for.
        blocked_by: Vec<String>,
        /// Takes it from whoever holds it. Operators only.
        force: bool,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Completes a held task, or hands it in for review.
    Complete(id: String) {
        /// What came of it. Whoever claims a dependent is shown this.
        result: Option<String>,
        /// What shows that the result holds.
        evidence: Vec<String>,
        /// Completes any unfinished task that waits for nothing. Operators only.
        force: bool,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Accepts a task in review.
    Approve(id: String) {
        /// Allows approving one's own work. Operators only.
        force: bool,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Sends a task in review back, which counts as a failure.
    Reject(id: String, reason: String) {
        /// Allows rejecting one's own work. Operators only.
        force: bool,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Marks a held task as failed.
    Fail(id: String, error: String) {
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Makes a failed task pending again.
    Retry(id: String) {
        /// Seconds before it may be claimed.
        delay: Option<u32>,
        /// Retries past `maxAttempts`. Operators only.
        force: bool,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Sets a pending or held task aside, for example with a question for a person.
    Pause(id: String, reason: String) {
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Makes a paused task pending again.
    Unpause(id: String) {
        /// Kept for the next holder.
        answer: Option<String>,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Gives up an unfinished task.
    Cancel(id: String) {
        /// Why.
        reason: Option<String>,
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Makes a completed or cancelled task pending again.
    Reopen(id: String) {
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Removes a task that nobody holds and nothing refers to.
    Delete(id: String) {
        /// Refuses unless the task has this version.
        if_version: Option<u64>,
    }

    /// Takes in the tasks of another tool or another store, all or nothing. The format is worked out from the text.
    Import(files: Vec<SourceFile>) {
        /// Whether the files are a folder with one task in each, of which a bad one leaves the others usable.
        folder: bool,
        /// The side to take where two versions of a task clash. Without one, such an import is refused.
        prefer: Option<Side>,
        /// Put before every id, to keep unrelated tasks apart from the store's.
        prefix: Option<String>,
        /// Reports what would change, and changes nothing.
        dry_run: bool,
    }

    /// One file of an [`Import`]. Its name serves only for messages.
    SourceFile(name: String, text: String) {}

    /// Reads every task, in creation order.
    Export() {}

    /// Checks the store, and names each thing that is wrong with its remedy.
    Doctor() {
        /// Mends what can be mended, and keeps all that it displaces. Operators only.
        repair: bool,
    }

    /// Removes the finished tasks that nothing unfinished needs, and the history, from `older_than` days ago or more.
    Prune(older_than: Option<u32>) {
        /// Reports what would go, and changes nothing.
        dry_run: bool,
    }

    /// Reads one task.
    Show(id: String) {}

    /// Lists tasks: by default, the first 50 unfinished ones.
    List() {
        /// Only tasks with one of these states or statuses.
        states: Vec<String>,
        /// Only tasks with this label.
        label: Option<String>,
        /// Only tasks that this agent has claimed.
        owner: Option<String>,
        /// Only tasks with this text in their id, subject or description, in any letter case.
        search: Option<String>,
        /// How to sort.
        order: Order,
        /// The most to return.
        limit: Option<u32>,
        /// Includes finished tasks, and lifts the default limit.
        all: bool,
        /// Reads on from an earlier reply's cursor.
        cursor: Option<String>,
    }

    /// Lists what a claim would hand out, in that order.
    Ready() {
        /// Only tasks with this label.
        label: Option<String>,
        /// The most to return; 50 if absent.
        limit: Option<u32>,
        /// Reads on from an earlier reply's cursor.
        cursor: Option<String>,
    }

    /// Traces what a task waits for, down to the root causes.
    Why(id: String) {}

    /// Sums up the store: counts, who holds what, what is ready, and what needs a person.
    Overview() {}

    /// Looks ahead, through all unfinished tasks: what is stranded, and the longest chain that is left.
    Forecast() {}

    /// Picks the tasks and edges to draw: by default, those that are unfinished.
    Diagram() {
        /// Only this task, what it waits for, and what waits for it.
        id: Option<String>,
        /// Includes finished tasks.
        all: bool,
        /// The most tasks: the first to be done, or those nearest to `id`.
        limit: Option<u32>,
    }

    /// Reads the history of changes, oldest first.
    Log() {
        /// Only this task's.
        id: Option<String>,
        /// Only commits with a higher sequence number.
        after: Option<u64>,
        /// Only the latest so many.
        limit: Option<u32>,
    }
}

/// Lets a bare subject or id stand for a request that needs nothing else.
macro_rules! from_text {
    ($($name:ident),*) => {$(
        impl<S: AsRef<str>> From<S> for $name {
            fn from(text: S) -> Self {
                Self::new(text)
            }
        }
    )*};
}

from_text!(NewTask, Renew, Release, Complete, Approve, Retry, Unpause, Cancel, Reopen, Delete, Show, Why);

impl<S: AsRef<str>> From<S> for Claim {
    fn from(id: S) -> Self {
        Self::new().id(id)
    }
}

/// How a [`List`] is sorted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    /// By priority, then creation order.
    #[default]
    Priority,
    /// Each task after all that it waits for, and otherwise by priority.
    Topological,
}

/// Which of two clashing versions of a task an [`Import`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    /// The store's; within the source, the first, which in a merge conflict is git's "ours".
    Ours,
    /// The source's; within the source, the last.
    Theirs,
    /// The one that was changed last. Where no time tells, ours.
    Newer,
}
