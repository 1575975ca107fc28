//! From replies to WIT results. Fields have the same names on both sides, and the compiler checks that none is missed.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use taskstore_rules::{Details, Error, ErrorCode, Origin, State, Status, StoredTask, Task, TaskId, Timestamp, reply};

use crate::bindings::taskstore::store::{errors, model, replies};

pub trait Lower {
    type Wit;

    fn lower(self) -> Self::Wit;
}

macro_rules! conversions {
    ($($(<$($parameter:ident),*>)? [$ours:ty] => $wit:ty, |$value:ident| $conversion:expr;)*) => {$(
        impl $(<$($parameter: Lower),*>)? Lower for $ours {
            type Wit = $wit;

            fn lower(self) -> $wit {
                let $value = self;
                $conversion
            }
        }
    )*};
}

conversions! {
    [bool] => bool, |it| it;
    [u8] => u8, |it| it;
    [u32] => u32, |it| it;
    [u64] => u64, |it| it;
    [String] => String, |it| it;
    [TaskId] => String, |id| id.to_string();
    [Timestamp] => String, |time| time.into();
    [Value] => String, |json| json.to_string();
    [Map<String, Value>] => String, |fields| Value::Object(fields).to_string();
    [reply::TaskReply] => model::Task, |reply| reply.task.lower();
    [reply::Exported] => String, |reply| reply.json_lines().collect();
    [reply::Leases] => Vec<model::Lease>, |reply| reply.leases.lower();
    <T> [Box<T>] => T::Wit, |boxed| (*boxed).lower();
    <T> [Option<T>] => Option<T::Wit>, |option| option.map(T::lower);
    <T> [Vec<T>] => Vec<T::Wit>, |items| items.into_iter().map(T::lower).collect();
    <K, V> [BTreeMap<K, V>] => Vec<(K::Wit, V::Wit)>, |map| map.into_iter().map(|(k, v)| (k.lower(), v.lower())).collect();
}

macro_rules! enums {
    ($($ours:ty => $wit:ty { $($case:ident),* })*) => {
        conversions! { $([$ours] => $wit, |it| match it { $(Self::$case => Self::Wit::$case,)* };)* }
    };
}

enums! {
    Status => model::Status { Pending, InProgress, InReview, Paused, Completed, Failed, Cancelled }
    State => model::State {
        Ready, Blocked, Scheduled, Running, Reclaimable, InReview, Paused, Failed, Completed, Cancelled
    }
    reply::Wait => replies::Wait { Blocker, InheritedBlocker, Ancestor, Child }
    reply::ProblemKind => replies::ProblemKind {
        Unreadable, NotATask, MergeConflict, DuplicateId, Tombstone, Bookkeeping, UnknownStatus, Adjusted,
        MissingBlocker, MissingParent, Cycle, FinishedEarly, Older, Held, Deleted
    }
    reply::FindingKind => replies::FindingKind {
        ForeignFile, DamagedFile, MissingFile, StaleFile, DamagedJournal, StaleIndex, Leftover, MissingBlocker,
        MissingParent, Cycle
    }
    ErrorCode => errors::ErrorCode {
        InvalidArgument, LimitExceeded, NotFound, Conflict, VersionConflict, Cycle, Blocked, AlreadyClaimed, NotOwner,
        LeaseExpired, WrongStatus, AttemptsExhausted, Forbidden, NothingReady, Corrupt, UnsupportedVersion, ReadOnly,
        Unavailable
    }
}

/// Fields after `with` come from a part that the WIT record has inline. A type that is not exhaustive needs `and ..`.
macro_rules! records {
    ($(
        $ours:ty => $wit:ty { $($field:ident),* }
        $(with $part:ident: $kind:ident { $($inner:ident),* })? $(and $rest:tt)?;
    )*) => {
        conversions! {$(
            [$ours] => $wit, |it| {
                let Self { $($field,)* $($part: $kind { $($inner),* },)? $($rest)? } = it;
                Self::Wit { $($field: $field.lower(),)* $($($inner: $inner.lower(),)*)? }
            };
        )*}
    };
}

records! {
    Task => model::Task { state, waiting_on, blocks } with stored: StoredTask {
        id, subject, description, blocked_by, parent, priority, labels, review, max_attempts, extra,
        status, owner, lease_expires_at, claim, failures, not_before, reason, answer,
        checkpoint, artifacts, result, evidence, error, origin,
        created_by, completed_by, verified_by, created_at, updated_at, version, schema_version
    };
    Origin => model::Origin { run, workspace, branch };
    reply::Lease => model::Lease { id, lease_expires_at };
    Error => errors::Error { code, message, hint, details };
    Details => errors::Details {
        id, field, limit, status, version, path, clashes, waiting_on, owner, lease_expires_at, not_before, can_wait,
        retry_after_ms, counts, held_elsewhere, may_have_been_made
    } and ..;
    reply::Updated => replies::Updated { id, fields };
    reply::Planned => replies::Planned { created, updated, unchanged, keys, total, dry_run };
    reply::Problem => replies::Problem { kind, ids, message };
    reply::ImportReport => replies::ImportReport { total, created, updated, unchanged, kept, skipped, dry_run, problems };
    reply::Finding => replies::Finding { kind, ids, path, message, remedy };
    reply::Diagnosis => replies::Diagnosis { problems, repaired, lost };
    reply::Pruned => replies::Pruned { removed, events, dry_run };
    reply::Outcome => replies::Outcome { id, subject, result, artifacts, origin };
    reply::Handover => replies::Handover { token, blockers, children, previous_owner, previous_origin };
    reply::Claimed => replies::Claimed { task, handover };
    reply::Resumed => replies::Resumed { task, handover, held, held_elsewhere, message };
    reply::Completed => replies::Completed { task, unblocked };
    reply::Cancelled => replies::Cancelled { task, stranded, unblocked };
    reply::Reopened => replies::Reopened { task, started };
    reply::TaskList => replies::TaskList { tasks, total, cursor };
    reply::Cause => replies::Cause { id, subject, state, wait, depth, repeated };
    reply::Explanation => replies::Explanation { task, causes, remedies };
    reply::Node => replies::Node { id, subject, state, owner, blocked_by, children };
    reply::Drawing => replies::Drawing { nodes, folded, omitted };
    reply::Summary => replies::Summary { store, now, total, counts, in_progress, ready, needs_person };
    reply::Event => replies::Event { sequence, at, agent, operation, id, changes };
    reply::History => replies::History { events, total, sequence };
}
