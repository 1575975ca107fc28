//! Tasks from outside, on their way into a store.

use itertools::Itertools;

use crate::reply::{Problem, ProblemKind};
use crate::{Custody, Digest, Error, ErrorCode, Holder, Imported, Record, StoredTask, Timestamp};

/// What was read from the files of an import.
pub struct Batch {
    /// In creation order, each id once.
    pub tasks: Vec<Incoming>,
    /// The name of the file that each of `tasks` is from.
    pub files: Vec<String>,
    /// How many records did not become a task. The problems say why.
    pub skipped: u64,
    /// What a person should know about the files.
    pub problems: Vec<Problem>,
}

/// A task as its source has it. A time that the source does not give is the epoch.
#[derive(Clone, PartialEq)]
pub struct Incoming {
    /// The task.
    pub task: StoredTask,
    /// The token of its claim, where the source keeps that in the open.
    pub token: Option<String>,
    /// Whether taskstore wrote it, so that its version means something.
    pub is_native: bool,
}

impl Incoming {
    /// The task as a new record, with `now` for the times that it lacks.
    pub fn into_record(self, now: Timestamp) -> Record {
        let Self { mut task, token, is_native } = self;
        let imported = Some(Imported { content: Digest::of_content(&task), version: task.version });
        if !is_native {
            let known = |time: Timestamp| Some(time).filter(|time| *time != Timestamp::default());
            let (created, updated) = (known(task.created_at), known(task.updated_at));
            (task.created_at, task.updated_at) =
                (created.or(updated).unwrap_or(now), updated.or(created).unwrap_or(now));
        }
        let holder = task.owner.clone().zip(token).map(|(agent, token)| Holder {
            agent,
            token_hash: Digest::of_token(&token),
            lease_seconds: crate::limits::DEFAULT_LEASE_SECONDS,
            checkpointed: task.checkpoint.is_some(),
            since: None,
        });
        let (definition, sealed) = (Digest::of_work(&task), task.version > 1 || !is_native);
        Record { task, custody: Custody { definition, sealed, holder, settlement: None, imported }, order: u64::MAX }
    }
}

impl Record {
    /// Whether `task` is what was last imported into this one.
    pub fn was_imported_from(&self, task: &StoredTask) -> bool {
        self.custody.imported.is_some_and(|imported| imported.content == Digest::of_content(task))
    }
}

impl Problem {
    /// A problem with the tasks called `ids`.
    pub fn new(kind: ProblemKind, ids: impl IntoIterator<Item = impl AsRef<str>>, message: String) -> Self {
        Self { kind, ids: ids.into_iter().map(|id| id.as_ref().to_owned()).collect(), message }
    }

    /// One problem for all of `ids`, if there are any. `predicate` says what holds for them.
    pub fn about_all(kind: ProblemKind, ids: Vec<String>, predicate: &str) -> Option<Self> {
        (!ids.is_empty()).then(|| Self { kind, message: format!("These {predicate}: {}.", some_of(&ids)), ids })
    }
}

/// The refusal where two versions of tasks clash. `ours` and `theirs` say which those sides are.
pub fn clash_error(ids: Vec<String>, predicate: &str, ours: &str, theirs: &str) -> Error {
    let message = format!("Nothing was imported, because these {predicate}: {}.", some_of(&ids));
    let hint = format!(
        "Choose with prefer: ours takes {ours}, theirs {theirs}, and newer the one changed last. \
         To bring in unrelated tasks under other ids, give a prefix."
    );
    Error::new(ErrorCode::Conflict, message, hint).with(|details| details.clashes = Some(ids))
}

fn some_of(ids: &[String]) -> String {
    crate::text::listed(&ids.iter().map(|id| id.chars().take(80).collect::<String>()).collect_vec())
}
