//! From a command to its request.

use taskstore_rules::request::{self, NewTask};
use taskstore_rules::{Request, Result};
use taskstore_tools::{Format, ToolSet};

use crate::arguments::{Command, GraphFormat, Hook, Page, Target, Work};
use crate::{Console, draw, import_source, input, plan_file};

/// What a command asks of the store.
pub enum Job {
    Once(Box<Request>),
    /// With whether it takes long.
    Import(Box<Request>, bool),
    Export,
    Status,
    Graph(request::Diagram, GraphFormat),
    Follow(request::Log),
    Brief(Option<Hook>),
    Tools(ToolSet, Format),
    Call {
        tool: String,
        arguments: String,
    },
}

pub fn translate(command: Command, console: &mut Console<'_>) -> Result<Job> {
    let request = match command {
        Command::Brief { hook } => return Ok(Job::Brief(hook)),
        Command::Export => return Ok(Job::Export),
        Command::Import { path, prefer, prefix, dry_run } => {
            let (files, is_long) = import_source::read(&path, console)?;
            return Ok(Job::Import(Box::new(request::Import { prefer, prefix, dry_run, ..files }.into()), is_long));
        }
        Command::Tools { format, choice } => return Ok(Job::Tools(choice.set(), format)),
        Command::Call { tool, arguments } => {
            let arguments = if arguments == "-" { input::read("-".as_ref(), "arguments")? } else { arguments };
            return Ok(Job::Call { tool, arguments });
        }
        Command::Log { id, limit, after, follow: true } => return Ok(Job::Follow(request::Log { id, after, limit })),
        Command::Log { id, limit, after, follow: false } => request::Log { id, after, limit }.into(),
        Command::Create { subject, id, blocked_by, label: labels, work } => {
            let Work { description, parent, priority, review, max_attempts, extra } = work;
            let key = None;
            NewTask { subject, id, key, description, blocked_by, parent, priority, labels, review, max_attempts, extra }
                .into()
        }
        Command::Plan { file, update, dry_run } => {
            request::Plan { tasks: plan_file::read(&file)?, update, dry_run }.into()
        }
        Command::Edit { target, subject, add_blocker, remove_blocker, add_label, remove_label, work, no_review } => {
            request::Edit {
                id: target.id,
                subject,
                description: work.description,
                add_blockers: add_blocker,
                remove_blockers: remove_blocker,
                parent: work.parent,
                priority: work.priority,
                add_labels: add_label,
                remove_labels: remove_label,
                review: (work.review || no_review).then_some(work.review),
                max_attempts: work.max_attempts,
                extra: work.extra,
                if_version: target.if_version,
            }
            .into()
        }
        Command::List { state: states, owner, search, order, all, page: Page { label, limit, cursor } } => {
            request::List { states, label, owner, search, order, limit, all, cursor }.into()
        }
        Command::Ready { page: Page { label, limit, cursor } } => request::Ready { label, limit, cursor }.into(),
        Command::Doctor { repair } => request::Doctor { repair }.into(),
        Command::Prune { older_than, dry_run } => request::Prune::new(older_than).dry_run(dry_run).into(),
        Command::Show { id } => request::Show { id }.into(),
        Command::Why { id } => request::Why { id }.into(),
        Command::Status => return Ok(Job::Status),
        Command::Graph { id, format, all, limit } => {
            let limit =
                limit.or(matches!(format, GraphFormat::Mermaid | GraphFormat::Svg).then_some(draw::TASKS_IN_A_PICTURE));
            return Ok(Job::Graph(request::Diagram { id, all, limit }, format));
        }
        Command::Claim { id, lease, label, wait, if_version } => {
            request::Claim { id, label, lease: Some(lease), wait, if_version }.into()
        }
        Command::Resume { lease } => request::Resume { lease: Some(lease) }.into(),
        Command::Checkpoint { target: Target { id, if_version }, summary, artifact: artifacts } => {
            request::Checkpoint { id, summary, artifacts, if_version }.into()
        }
        Command::Renew { target: Target { id, if_version }, lease } => request::Renew { id, lease, if_version }.into(),
        Command::Release { target: Target { id, if_version }, blocked_by, force } => {
            request::Release { id, blocked_by, force, if_version }.into()
        }
        Command::Complete { target: Target { id, if_version }, result, evidence, force } => {
            request::Complete { id, result, evidence, force, if_version }.into()
        }
        Command::Fail { target: Target { id, if_version }, error } => request::Fail { id, error, if_version }.into(),
        Command::Retry { target: Target { id, if_version }, delay, force } => {
            request::Retry { id, delay, force, if_version }.into()
        }
        Command::Approve { target: Target { id, if_version }, force } => {
            request::Approve { id, force, if_version }.into()
        }
        Command::Reject { target: Target { id, if_version }, reason, force } => {
            request::Reject { id, reason, force, if_version }.into()
        }
        Command::Pause { target: Target { id, if_version }, reason } => {
            request::Pause { id, reason, if_version }.into()
        }
        Command::Unpause { target: Target { id, if_version }, answer } => {
            request::Unpause { id, answer, if_version }.into()
        }
        Command::Cancel { target: Target { id, if_version }, reason } => {
            request::Cancel { id, reason, if_version }.into()
        }
        Command::Reopen { target: Target { id, if_version } } => request::Reopen { id, if_version }.into(),
        Command::Delete { target: Target { id, if_version } } => request::Delete { id, if_version }.into(),
    };
    Ok(Job::Once(Box::new(request)))
}
