//! Every tool, once. The texts are for a model that has read nothing else, and each byte of them is paid for in
//! every conversation.

use taskstore_rules::Role;

/// What a harness should tell a model along with the tools.
pub const INSTRUCTIONS: &str = "This project's work is a shared graph of tasks that outlives your conversation. \
    Claim a task before you work on it, and complete it when it is done. Other agents may be working too. \
    Never edit the .tasks folder yourself.";

/// Which tools to offer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ToolSet {
    /// `task_create` and the others that start with `task_`.
    #[default]
    Standard,
    /// Six tools such as `create_task`, for harnesses that were written against them.
    Classic,
}

impl ToolSet {
    /// Their names differ, so one caller can use both.
    pub const BOTH: &[Self] = &[Self::Standard, Self::Classic];

    pub(crate) fn tools(self) -> &'static [Tool] {
        match self {
            Self::Standard => STANDARD,
            Self::Classic => CLASSIC,
        }
    }

    pub(crate) fn offered_to(self, role: Role) -> impl Iterator<Item = &'static Tool> {
        self.tools().iter().filter(move |tool| tool.action != Action::Review || role >= Role::Reviewer)
    }
}

pub struct Tool {
    pub name: &'static str,
    pub action: Action,
    pub description: &'static str,
    pub parameters: &'static [Parameter],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// The arguments are the fields of the request with this name.
    Plain(&'static str),
    List,
    Get,
    Review,
}

#[derive(Clone, Copy)]
pub struct Parameter {
    pub name: &'static str,
    /// Its name in the request.
    pub field: &'static str,
    pub aliases: &'static [&'static str],
    pub kind: Kind,
    pub is_required: bool,
    pub description: &'static str,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Text,
    Texts,
    Integer,
    Flag,
    OneOf(&'static [&'static str]),
    /// Entries of a plan.
    Tasks,
}

const fn optional(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { name, field: name, aliases: &[], kind, is_required: false, description }
}

const fn required(name: &'static str, kind: Kind, description: &'static str) -> Parameter {
    Parameter { is_required: true, ..optional(name, kind, description) }
}

const fn described(parameter: Parameter, description: &'static str) -> Parameter {
    Parameter { description, ..parameter }
}

const ID: Parameter = Parameter { aliases: &["task_id"], ..required("id", Kind::Text, "") };
const ANY_ID: Parameter = Parameter { is_required: false, ..ID };
const TASK_ID: Parameter = Parameter { name: "task_id", aliases: &["id"], ..ID };
const SUBJECT: Parameter = Parameter { aliases: &["title"], ..required("subject", Kind::Text, "") };
const DESCRIPTION: Parameter = optional("description", Kind::Text, "");
const BLOCKED_BY: Parameter = Parameter { aliases: &["dependencies"], ..optional("blockedBy", Kind::Texts, "") };
const ADD_BLOCKED_BY: Parameter = Parameter {
    field: "addBlockers",
    aliases: &["addBlockers", "blockedBy", "dependencies"],
    ..optional("addBlockedBy", Kind::Texts, "Ids that this task must wait for")
};
const PARENT: Parameter = optional("parent", Kind::Text, "");
const PRIORITY: Parameter = optional("priority", Kind::Integer, "");
const LABELS: Parameter = optional("labels", Kind::Texts, "");
const REVIEW: Parameter = optional("review", Kind::Flag, "");
const MAX_ATTEMPTS: Parameter = optional("maxAttempts", Kind::Integer, "");
const REASON: Parameter = optional("reason", Kind::Text, "");

pub const PLAN_ENTRY: &[Parameter] = &[
    optional("key", Kind::Text, "Names this entry within the plan"),
    SUBJECT,
    DESCRIPTION,
    described(BLOCKED_BY, "Keys or ids to wait for"),
    PARENT,
    PRIORITY,
    LABELS,
    REVIEW,
    MAX_ATTEMPTS,
    ANY_ID,
];

const STANDARD: &[Tool] = &[
    Tool {
        name: "task_create",
        action: Action::Plain("create"),
        description: "Add one task to the project's lasting task graph. For several, use task_plan.",
        parameters: &[
            described(SUBJECT, "One line"),
            described(DESCRIPTION, "All that a stranger needs to do it"),
            described(BLOCKED_BY, "Ids that must be completed first"),
            described(PARENT, "Id of the task that this is part of"),
            described(PRIORITY, "0 (first) to 4; default 2"),
            LABELS,
            described(REVIEW, "Another agent must approve it"),
            MAX_ATTEMPTS,
            described(ANY_ID, "Lowercase slug; makes a retry safe"),
        ],
    },
    Tool {
        name: "task_plan",
        action: Action::Plain("plan"),
        description: "Add many tasks and their dependencies at once, in any order, all or nothing. \
            Fields as in task_create. Returns the id of each key.",
        parameters: &[required("tasks", Kind::Tasks, "")],
    },
    Tool {
        name: "task_edit",
        action: Action::Plain("edit"),
        description: "Add blockers to an unclaimed task, or change one that you created and nobody has touched.",
        parameters: &[
            ID,
            Parameter { is_required: false, ..SUBJECT },
            DESCRIPTION,
            PRIORITY,
            ADD_BLOCKED_BY,
            Parameter {
                field: "removeBlockers",
                aliases: &["removeBlockers"],
                ..optional("removeBlockedBy", Kind::Texts, "")
            },
        ],
    },
    Tool {
        name: "task_list",
        action: Action::List,
        description: "List unfinished tasks briefly, most urgent first.",
        parameters: &[
            optional("state", Kind::Texts, "Such as ready, blocked, running, completed; or all"),
            optional("label", Kind::Text, ""),
            optional("search", Kind::Text, ""),
            optional("limit", Kind::Integer, ""),
            optional("cursor", Kind::Text, "From the last page"),
        ],
    },
    Tool {
        name: "task_get",
        action: Action::Get,
        description: "Read one task. To read a field that was cut, name it.",
        parameters: &[ID, optional("field", Kind::Text, ""), optional("offset", Kind::Integer, "")],
    },
    Tool {
        name: "task_claim",
        action: Action::Plain("claim"),
        description: "Take a task before you work on it, so that nobody else does. Without id: the next ready one. \
            Returns it with any checkpoint to continue from and its blockers' results.",
        parameters: &[ANY_ID, optional("label", Kind::Text, "")],
    },
    Tool {
        name: "task_resume",
        action: Action::Plain("resume"),
        description: "Find what you were working on, with its checkpoint. Use it after losing context.",
        parameters: &[],
    },
    Tool {
        name: "task_checkpoint",
        action: Action::Plain("checkpoint"),
        description: "Save progress on your task after each step, so that another agent could continue.",
        parameters: &[
            ID,
            required("summary", Kind::Text, "Done so far, and what is next. Replaces the last"),
            optional("artifacts", Kind::Texts, "Paths of files made"),
        ],
    },
    Tool {
        name: "task_release",
        action: Action::Plain("release"),
        description: "Give your task back unfinished. Checkpoint first.",
        parameters: &[ID, described(BLOCKED_BY, "Ids that it must now wait for")],
    },
    Tool {
        name: "task_complete",
        action: Action::Plain("complete"),
        description: "Finish your task once it is really done. Returns the tasks that this unblocks.",
        parameters: &[
            ID,
            optional("result", Kind::Text, "What later tasks need to know"),
            optional("evidence", Kind::Texts, "Checks run, with outcomes"),
        ],
    },
    Tool {
        name: "task_fail",
        action: Action::Plain("fail"),
        description: "Report that you could not do your task. Uses up an attempt.",
        parameters: &[ID, required("error", Kind::Text, "")],
    },
    Tool {
        name: "task_retry",
        action: Action::Plain("retry"),
        description: "Make a task that you failed claimable again.",
        parameters: &[ID, optional("delay", Kind::Integer, "Seconds")],
    },
    Tool {
        name: "task_pause",
        action: Action::Plain("pause"),
        description: "Set your task aside until a person answers. Then take another.",
        parameters: &[ID, required("reason", Kind::Text, "Your question")],
    },
    Tool {
        name: "task_cancel",
        action: Action::Plain("cancel"),
        description: "Drop an unclaimed task that you created. Its dependents stay blocked.",
        parameters: &[ID, REASON],
    },
    Tool {
        name: "task_review",
        action: Action::Review,
        description: "Judge another agent's in_review task by its result and evidence.",
        parameters: &[
            ID,
            required("verdict", Kind::OneOf(&["approve", "reject"]), ""),
            described(REASON, "To reject: what to fix"),
        ],
    },
];

const CLASSIC: &[Tool] = &[
    Tool {
        name: "create_task",
        action: Action::Plain("create"),
        description: "Add a task to the project's lasting task graph. Returns its id.",
        parameters: &[SUBJECT, DESCRIPTION, described(BLOCKED_BY, "Ids that must be completed first")],
    },
    Tool {
        name: "update_task",
        action: Action::Plain("edit"),
        description: "Make an unclaimed task wait for other tasks.",
        parameters: &[TASK_ID, Parameter { is_required: true, ..ADD_BLOCKED_BY }],
    },
    Tool {
        name: "list_tasks",
        action: Action::List,
        description: "List the tasks briefly. One in state ready can be claimed.",
        parameters: &[],
    },
    Tool { name: "get_task", action: Action::Get, description: "Read one task.", parameters: &[TASK_ID] },
    Tool {
        name: "claim_task",
        action: Action::Plain("claim"),
        description: "Take a task before you work on it, so that nobody else does. Its blockers must be completed.",
        parameters: &[TASK_ID],
    },
    Tool {
        name: "complete_task",
        action: Action::Plain("complete"),
        description: "Finish a task that you claimed. Returns the tasks that this unblocks.",
        parameters: &[TASK_ID],
    },
];
