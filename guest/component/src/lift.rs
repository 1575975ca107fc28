//! From WIT arguments to requests. Fields have the same names on both sides, and the compiler checks that none is
//! missed.

use serde_json::Value;
use taskstore_rules::request::{self, Order, Side};
use taskstore_rules::{Caller, Origin, Result, Role, json};

use crate::bindings::taskstore::store::{model, requests as wit};

pub trait Lift<T> {
    fn lift(self) -> Result<T>;
}

impl<T> Lift<T> for T {
    fn lift(self) -> Result<T> {
        Ok(self)
    }
}

/// An absent list is empty, and an absent flag is false.
impl<T: Default> Lift<T> for Option<T> {
    fn lift(self) -> Result<T> {
        Ok(self.unwrap_or_default())
    }
}

impl Lift<Option<Value>> for Option<String> {
    fn lift(self) -> Result<Option<Value>> {
        self.map(|text| json::parse("extra", &text)).transpose()
    }
}

impl Lift<Option<Origin>> for Option<model::Origin> {
    fn lift(self) -> Result<Option<Origin>> {
        self.map(Lift::lift).transpose()
    }
}

macro_rules! lists {
    ($($name:ident),*) => {$(
        impl Lift<Vec<request::$name>> for Vec<wit::$name> {
            fn lift(self) -> Result<Vec<request::$name>> {
                self.into_iter().map(Lift::lift).collect()
            }
        }
    )*};
}

lists!(NewTask, SourceFile);

impl Lift<Option<Side>> for Option<wit::Side> {
    fn lift(self) -> Result<Option<Side>> {
        Ok(self.map(|side| match side {
            wit::Side::Ours => Side::Ours,
            wit::Side::Theirs => Side::Theirs,
            wit::Side::Newer => Side::Newer,
        }))
    }
}

macro_rules! optional_enums {
    ($($module:ident::$name:ident { $($case:ident),* })*) => {$(
        impl Lift<$name> for Option<$module::$name> {
            fn lift(self) -> Result<$name> {
                Ok(match self {
                    None => $name::default(),
                    $(Some($module::$name::$case) => $name::$case,)*
                })
            }
        }
    )*};
}

optional_enums! {
    model::Role { Worker, Reviewer, Operator }
    wit::Order { Priority, Topological }
}

macro_rules! records {
    ($($wit:path => $ours:path { $($field:ident),* })*) => {$(
        impl Lift<$ours> for $wit {
            fn lift(self) -> Result<$ours> {
                type Ours = $ours;
                let Self { $($field),* } = self;
                Ok(Ours { $($field: $field.lift()?),* })
            }
        }
    )*};
}

records! {
    model::Caller => Caller { agent, token, role, origin, shared }
    model::Origin => Origin { run, workspace, branch }
    wit::NewTask => request::NewTask {
        subject, id, key, description, blocked_by, parent, priority, labels, review, max_attempts, extra
    }
    wit::PlanRequest => request::Plan { tasks, update, dry_run }
    wit::EditRequest => request::Edit {
        id, subject, description, add_blockers, remove_blockers, parent, priority, add_labels, remove_labels, review,
        max_attempts, extra, if_version
    }
    wit::ClaimRequest => request::Claim { id, label, lease, wait, if_version }
    wit::ResumeRequest => request::Resume { lease }
    wit::CheckpointRequest => request::Checkpoint { id, summary, artifacts, if_version }
    wit::RenewRequest => request::Renew { id, lease, if_version }
    wit::ReleaseRequest => request::Release { id, blocked_by, force, if_version }
    wit::CompleteRequest => request::Complete { id, result, evidence, force, if_version }
    wit::ApproveRequest => request::Approve { id, force, if_version }
    wit::RejectRequest => request::Reject { id, reason, force, if_version }
    wit::FailRequest => request::Fail { id, error, if_version }
    wit::RetryRequest => request::Retry { id, delay, force, if_version }
    wit::PauseRequest => request::Pause { id, reason, if_version }
    wit::UnpauseRequest => request::Unpause { id, answer, if_version }
    wit::CancelRequest => request::Cancel { id, reason, if_version }
    wit::ReopenRequest => request::Reopen { id, if_version }
    wit::DeleteRequest => request::Delete { id, if_version }
    wit::SourceFile => request::SourceFile { name, text }
    wit::ImportRequest => request::Import { files, folder, prefer, prefix, dry_run }
    wit::DoctorRequest => request::Doctor { repair }
    wit::PruneRequest => request::Prune { older_than, dry_run }
    wit::ListRequest => request::List { states, label, owner, search, order, limit, all, cursor }
    wit::ReadyRequest => request::Ready { label, limit, cursor }
    wit::GraphRequest => request::Diagram { id, all, limit }
    wit::LogRequest => request::Log { id, after, limit }
}
