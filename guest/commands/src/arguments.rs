//! The commands. The doc comments here are the help text, and `docs/commands.md` is made from that.
//!
//! Groups of options have none: clap builds each command late, and a group's would then replace the command's.

use std::path::PathBuf;
use std::str::FromStr;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum};
use serde_json::Value;
use strum::{ParseError, VariantNames};
use taskstore_rules::request::{Order, Side};
use taskstore_tools::{Format, ToolSet};

use crate::User;

fn one_of<T: VariantNames + FromStr<Err = ParseError> + Clone + Send + Sync + 'static>()
-> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.parse::<T>())
}

fn json(text: &str) -> serde_json::Result<Value> {
    serde_json::from_str(text)
}

// The task that a change applies to.
#[derive(Args)]
pub struct Target {
    /// The task
    pub id: String,
    /// Refuse unless the task has this version
    #[arg(long, value_name = "N", display_order = 90)]
    pub if_version: Option<u64>,
}

// The work fields that create and edit set alike.
#[derive(Args)]
pub struct Work {
    /// All that an agent needs to do the task
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub description: Option<String>,
    /// The task that this one is a part of
    #[arg(long, value_name = "ID")]
    pub parent: Option<String>,
    /// 0 (first) to 4; new tasks get 2
    #[arg(long, value_name = "N")]
    pub priority: Option<u8>,
    /// Require another agent's approval
    #[arg(long)]
    pub review: bool,
    /// The number of failures at which to give up; new tasks get 3
    #[arg(long, value_name = "N")]
    pub max_attempts: Option<u32>,
    /// Any JSON to keep with the task
    #[arg(long, value_name = "JSON", value_parser = json)]
    pub extra: Option<Value>,
}

// Which part of a list to show.
#[derive(Args)]
pub struct Page {
    /// Only tasks with this label
    #[arg(long)]
    pub label: Option<String>,
    /// The most to show [default: 50]
    #[arg(long, value_name = "N")]
    pub limit: Option<u32>,
    /// Read on from where the previous page ended
    #[arg(long)]
    pub cursor: Option<String>,
}

/// The commands that work on tasks.
#[derive(Subcommand)]
#[command(about = None, long_about = None, defer = true)]
#[expect(missing_docs, reason = "flattened fields have their help text in their own types")]
pub enum Command {
    /// Create a task
    #[command(after_help = "Example: taskstore create 'Build the API' --id api --blocked-by schema")]
    Create {
        /// One line that says what to do
        subject: String,
        /// The id to use, which makes the command safe to repeat [default: random]
        #[arg(long)]
        id: Option<String>,
        /// A task that must be completed first; repeatable
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        blocked_by: Vec<String>,
        /// A name to filter by; repeatable
        #[arg(long)]
        label: Vec<String>,
        #[command(flatten)]
        work: Work,
    },
    /// Create many tasks and edges from JSON or YAML, all or nothing
    #[command(after_help = "Example: taskstore plan plan.yaml --dry-run")]
    Plan {
        /// The plan, or - for standard input
        file: PathBuf,
        /// Edit tasks that exist already to match their entries
        #[arg(long)]
        update: bool,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Change an unfinished task; an empty description or parent removes it
    #[command(after_help = "Example: taskstore edit api --priority 0 --add-blocker auth")]
    Edit {
        #[command(flatten)]
        target: Target,
        /// One line that says what to do
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        subject: Option<String>,
        /// A task to wait for as well; repeatable
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        add_blocker: Vec<String>,
        /// A task to wait for no longer; repeatable
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        remove_blocker: Vec<String>,
        /// A label to add; repeatable
        #[arg(long, alias = "label", value_name = "LABEL")]
        add_label: Vec<String>,
        /// A label to remove; repeatable
        #[arg(long, value_name = "LABEL")]
        remove_label: Vec<String>,
        #[command(flatten)]
        work: Work,
        /// Require no approval
        #[arg(long, conflicts_with = "review")]
        no_review: bool,
    },
    /// List unfinished tasks
    #[command(after_help = "Example: taskstore list --state failed,paused")]
    List {
        /// Only tasks in this state or status; repeatable
        #[arg(long, value_delimiter = ',')]
        state: Vec<String>,
        /// Only tasks that this agent has claimed
        #[arg(long, value_name = "NAME")]
        owner: Option<String>,
        /// Only tasks with this text in their id, subject or description
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        search: Option<String>,
        /// How to sort
        #[arg(long, default_value_t, value_parser = one_of::<Order>())]
        order: Order,
        /// Include finished tasks, and lift the default limit
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        page: Page,
    },
    /// List the tasks that claim would hand out, in that order
    #[command(after_help = "Example: taskstore ready --limit 10")]
    Ready {
        #[command(flatten)]
        page: Page,
    },
    /// Show one task
    #[command(after_help = "Example: taskstore show api")]
    Show {
        /// The task
        id: String,
    },
    /// Show what a task waits for, down to the root causes
    #[command(after_help = "Example: taskstore why api")]
    Why {
        /// The task
        id: String,
    },
    /// Show progress, who holds what, and what needs a person
    #[command(after_help = "Example: taskstore status")]
    Status,
    /// Draw the unfinished tasks, and what waits for what
    #[command(after_help = "Example: taskstore graph api --format svg")]
    Graph {
        /// Only this task, what it waits for, and what waits for it
        id: Option<String>,
        /// How to draw it
        #[arg(long, default_value = "text")]
        format: GraphFormat,
        /// Include finished tasks
        #[arg(long)]
        all: bool,
        /// The most tasks to draw [default: 100 for mermaid and svg]
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
    },
    /// Print a short briefing for the start of an agent's conversation
    #[command(after_help = "Example: taskstore brief")]
    Brief {
        /// Wrap it in the JSON that this harness wants from a hook
        #[arg(long, value_name = "HARNESS")]
        hook: Option<Hook>,
    },
    /// Show who changed what, oldest first
    #[command(after_help = "Example: taskstore log api --limit 20")]
    Log {
        /// Only this task
        id: Option<String>,
        /// Only the latest so many events
        #[arg(long, value_name = "N")]
        limit: Option<u32>,
        /// Only commits after this one
        #[arg(long, value_name = "SEQUENCE")]
        after: Option<u64>,
        /// Print events as JSON lines, and keep printing new ones
        #[arg(long)]
        follow: bool,
    },
    /// Take a task under a lease
    #[command(after_help = "Example: taskstore claim --label backend")]
    Claim {
        /// The task [default: the first that can start]
        id: Option<String>,
        /// How long until others may take over, from 30 to 3600
        #[arg(long, value_name = "SECONDS", default_value_t = UNATTENDED_LEASE)]
        lease: u32,
        /// Take only a task with this label
        #[arg(long, conflicts_with = "id")]
        label: Option<String>,
        /// Wait this long for a task
        #[arg(long, value_name = "SECONDS")]
        wait: Option<u32>,
        /// Refuse unless the task has this version
        #[arg(long, value_name = "N", requires = "id")]
        if_version: Option<u64>,
    },
    /// Show the task that you hold, or take back a lapsed one, or claim the next
    #[command(after_help = "Example: taskstore resume --agent backend")]
    Resume {
        /// The lease of a new claim, from 30 to 3600
        #[arg(long, value_name = "SECONDS", default_value_t = UNATTENDED_LEASE)]
        lease: u32,
    },
    /// Save progress for a successor, and renew the lease
    #[command(after_help = "Example: taskstore checkpoint api 'Routes done; tests next' --artifact api.rs")]
    Checkpoint {
        #[command(flatten)]
        target: Target,
        /// What is done, and what comes next
        #[arg(allow_hyphen_values = true)]
        summary: String,
        /// Something that the work has made; repeatable
        #[arg(long, value_name = "PATH")]
        artifact: Vec<String>,
    },
    /// Renew the lease on a task that you hold
    #[command(after_help = "Example: taskstore renew api --lease 600")]
    Renew {
        #[command(flatten)]
        target: Target,
        /// From now [default: as long as it was claimed for]
        #[arg(long, value_name = "SECONDS")]
        lease: Option<u32>,
    },
    /// Give a task back, with its checkpoint
    #[command(after_help = "Example: taskstore release api --blocked-by auth")]
    Release {
        #[command(flatten)]
        target: Target,
        /// A task that it must now wait for; repeatable
        #[arg(long, value_name = "ID", value_delimiter = ',')]
        blocked_by: Vec<String>,
        /// Take it from whoever holds it
        #[arg(long)]
        force: bool,
    },
    /// Complete a task that you hold, or hand it in for review
    #[command(after_help = "Example: taskstore complete api --result 'Five routes' --evidence 'make test passes'")]
    Complete {
        #[command(flatten)]
        target: Target,
        /// What came of it, for whoever works on its dependents
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        result: Option<String>,
        /// What shows that the result holds; repeatable
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        evidence: Vec<String>,
        /// Complete it without holding it
        #[arg(long)]
        force: bool,
    },
    /// Mark a task that you hold as failed
    #[command(after_help = "Example: taskstore fail api --error 'The database is down'")]
    Fail {
        #[command(flatten)]
        target: Target,
        /// What went wrong
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        error: String,
    },
    /// Make a failed task pending again
    #[command(after_help = "Example: taskstore retry api --delay 60")]
    Retry {
        #[command(flatten)]
        target: Target,
        /// How long until it may be claimed
        #[arg(long, value_name = "SECONDS")]
        delay: Option<u32>,
        /// Retry although it is out of attempts
        #[arg(long)]
        force: bool,
    },
    /// Accept a task in review
    #[command(after_help = "Example: taskstore approve api")]
    Approve {
        #[command(flatten)]
        target: Target,
        /// Approve your own work
        #[arg(long)]
        force: bool,
    },
    /// Send a task in review back
    #[command(after_help = "Example: taskstore reject api --reason 'It has no tests'")]
    Reject {
        #[command(flatten)]
        target: Target,
        /// What is wrong with it
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
        /// Reject your own work
        #[arg(long)]
        force: bool,
    },
    /// Set a task aside, for example with a question for a person
    #[command(after_help = "Example: taskstore pause api --reason 'REST or gRPC?'")]
    Pause {
        #[command(flatten)]
        target: Target,
        /// Why, or the question
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: String,
    },
    /// Make a paused task pending again
    #[command(after_help = "Example: taskstore unpause api --answer REST")]
    Unpause {
        #[command(flatten)]
        target: Target,
        /// Kept for the next holder
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        answer: Option<String>,
    },
    /// Give up a task; it goes on blocking its dependents
    #[command(after_help = "Example: taskstore cancel api --reason 'No longer needed'")]
    Cancel {
        #[command(flatten)]
        target: Target,
        /// Why
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// Make a completed or cancelled task pending again
    #[command(after_help = "Example: taskstore reopen api")]
    Reopen {
        #[command(flatten)]
        target: Target,
    },
    /// Remove a task that nobody holds and nothing refers to
    #[command(after_help = "Example: taskstore delete api")]
    Delete {
        #[command(flatten)]
        target: Target,
    },
    /// Take in the tasks of another tool or another clone, all or nothing
    #[command(after_help = "Example: taskstore import .beads --dry-run")]
    Import {
        /// A folder of task files, issues.jsonl, tasks.json or an export; - for standard input
        path: PathBuf,
        /// The side to take where two versions of a task clash [default: refuse]
        #[arg(long, value_name = "SIDE", value_parser = one_of::<Side>())]
        prefer: Option<Side>,
        /// Put this before every id
        #[arg(long, value_name = "TEXT")]
        prefix: Option<String>,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print every task as a line of JSON, in creation order
    #[command(after_help = "Example: taskstore export")]
    Export,
    /// Check the store, and name each thing that is wrong with its remedy
    #[command(after_help = "Example: taskstore doctor --repair")]
    Doctor {
        /// Mend what can be mended, and keep all that is displaced in quarantine
        #[arg(long)]
        repair: bool,
    },
    /// Remove old finished tasks that nothing unfinished needs, and old history
    #[command(after_help = "Example: taskstore prune --older-than 30 --dry-run")]
    Prune {
        /// What has not changed for this long goes; 0 takes all that is finished
        #[arg(long, value_name = "DAYS")]
        older_than: u32,
        /// Show what would go, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the definitions of the tools for models, as JSON
    #[command(after_help = "Example: taskstore tools --format openai")]
    Tools {
        /// Whose API they are for
        #[arg(long, default_value_t, value_parser = one_of::<Format>())]
        format: Format,
        #[command(flatten)]
        choice: ToolChoice,
    },
    /// Call a tool as a model would, and print what the model would see
    #[command(after_help = r#"Example: taskstore call task_get '{"id": "api"}'"#)]
    Call {
        /// The tool, from either set
        tool: String,
        /// Its arguments, or - for standard input
        #[arg(default_value = "{}", value_name = "JSON")]
        arguments: String,
    },
}

impl Command {
    /// Who uses this command.
    pub fn user(&self) -> User {
        if matches!(self, Self::Tools { .. } | Self::Call { .. }) { User::Model } else { User::Person }
    }
}

/// A way to draw the graph.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum GraphFormat {
    Text,
    Mermaid,
    Dot,
    Svg,
}

/// A harness whose hooks must print JSON.
#[derive(Clone, Copy, ValueEnum)]
pub enum Hook {
    Cursor,
    Gemini,
}

#[derive(Args)]
#[expect(missing_docs, reason = "it would replace the help text of the commands that take this")]
pub struct ToolChoice {
    /// Offer create_task and its five companions instead
    #[arg(long)]
    classic: bool,
}

impl ToolChoice {
    /// The chosen set.
    pub fn set(&self) -> ToolSet {
        if self.classic { ToolSet::Classic } else { ToolSet::Standard }
    }
}

/// The longest lease, because nothing stays running to renew a command's claim.
pub const UNATTENDED_LEASE: u32 = *taskstore_rules::limits::LEASE_SECONDS.end();
