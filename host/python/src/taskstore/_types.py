"""What operations return. The fields are those of the JSON, in snake case."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

Role = Literal["worker", "reviewer", "operator"]
Status = Literal["pending", "in_progress", "in_review", "paused", "completed", "failed", "cancelled"]
State = Literal[
    "ready", "blocked", "scheduled", "running", "reclaimable", "in_review", "paused", "failed", "completed", "cancelled"
]


@dataclass(frozen=True)
class Origin:
    """Where work was done, so that a successor can find it."""

    run: str | None = None
    workspace: str | None = None
    branch: str | None = None


@dataclass(frozen=True)
class Task:
    id: str
    subject: str
    description: str | None
    blocked_by: list[str]
    parent: str | None
    priority: int
    labels: list[str]
    review: bool
    max_attempts: int
    extra: Any
    status: Status
    owner: str | None
    lease_expires_at: datetime | None
    claim: int | None
    failures: int
    not_before: datetime | None
    reason: str | None
    answer: str | None
    checkpoint: str | None
    artifacts: list[str]
    result: str | None
    evidence: list[str]
    error: str | None
    origin: Origin | None
    created_by: str
    completed_by: str | None
    verified_by: str | None
    created_at: datetime
    updated_at: datetime
    version: int
    schema_version: int
    state: State
    waiting_on: list[str]
    #: Its direct dependents. `None` in lists.
    blocks: list[str] | None


@dataclass(frozen=True)
class Outcome:
    """What came of a completed task."""

    id: str
    subject: str
    result: str | None
    artifacts: list[str]
    origin: Origin | None


@dataclass(frozen=True)
class Claimed(Task):
    """A claimed task, with all that a successor needs."""

    blockers: list[Outcome]
    children: list[Outcome]
    previous_owner: str | None
    previous_origin: Origin | None


@dataclass(frozen=True)
class Lease:
    id: str
    lease_expires_at: datetime


@dataclass(frozen=True)
class Resumed:
    #: The task to work on. `None` only for a shared identity, which is given none.
    task: Claimed | None
    held: list[Task]
    #: What this agent holds under other tokens.
    held_elsewhere: list[Lease]
    message: str | None


@dataclass(frozen=True)
class Completed(Task):
    #: The tasks that this call made ready.
    unblocked: list[str]


@dataclass(frozen=True)
class Cancelled(Completed):
    #: Unfinished tasks that wait for this one.
    stranded: list[str]


@dataclass(frozen=True)
class Reopened(Task):
    #: Tasks that depend on this one and have already started.
    started: list[str]


@dataclass(frozen=True)
class Updated:
    id: str
    fields: list[str]


@dataclass(frozen=True)
class Planned:
    created: list[str]
    updated: list[Updated]
    unchanged: list[str]
    #: The id given to each key.
    keys: dict[str, str]
    total: int
    dry_run: bool


@dataclass(frozen=True)
class Problem:
    kind: str
    ids: list[str]
    message: str


@dataclass(frozen=True)
class ImportReport:
    total: int
    created: int
    updated: list[Updated]
    unchanged: int
    kept: int
    skipped: int
    dry_run: bool
    problems: list[Problem]


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong with a store."""

    kind: str
    ids: list[str]
    #: Within the store's folder.
    path: str | None
    message: str
    #: What to do about it, or what was done.
    remedy: str


@dataclass(frozen=True)
class Diagnosis:
    #: What is wrong now.
    problems: list[Finding]
    repaired: list[Finding]
    #: What a repair could not bring back.
    lost: list[Finding]


@dataclass(frozen=True)
class Pruned:
    removed: list[str]
    #: How many events of the log.
    events: int
    dry_run: bool


@dataclass(frozen=True)
class TaskList:
    tasks: list[Task]
    #: How many match, on all pages.
    total: int
    #: Where to read on. `None` on the last page.
    cursor: str | None


@dataclass(frozen=True)
class Cause:
    id: str
    #: `None`, like the state, if the task is missing.
    subject: str | None
    state: State | None
    wait: Literal["blocker", "inherited_blocker", "ancestor", "child"]
    depth: int
    repeated: bool


@dataclass(frozen=True)
class Explanation(Task):
    #: The tree of what the task waits for, depth first.
    causes: list[Cause]
    #: The commands that would move the root causes on.
    remedies: list[str]


@dataclass(frozen=True)
class Node:
    """A task in a drawing, with those of its blockers and children that are in it too."""

    id: str
    subject: str
    state: State
    owner: str | None
    blocked_by: list[str]
    children: list[str]


@dataclass(frozen=True)
class Drawing:
    #: Each after all that it waits for.
    nodes: list[Node]
    #: How many finished tasks are left out.
    folded: int
    #: How many more the limit has left out.
    omitted: int


@dataclass(frozen=True)
class Summary:
    store: str | None
    now: datetime
    total: int
    counts: dict[State, int]
    in_progress: TaskList
    ready: TaskList
    needs_person: TaskList


@dataclass(frozen=True)
class Event:
    sequence: int
    at: datetime
    agent: str
    operation: str
    id: str
    #: The new value of each field that changed, named as in the JSON.
    changes: dict[str, Any]


@dataclass(frozen=True)
class History:
    events: list[Event]
    total: int
    #: The store's latest commit: pass it as `after` to read only what is new.
    sequence: int


@dataclass(frozen=True)
class Answer:
    """What a tool call gives a model."""

    #: One JSON object, under 16 KB.
    text: str
    #: The error code, if the call was refused or failed.
    error: str | None
