"""The operations. Each only names its request, whether that writes, and the type of its reply."""

import builtins
import dataclasses
import json
import os
import secrets
import time
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, TypeVar, get_args

from . import _convert
from ._connection import Connection
from ._convert import strings
from ._errors import InvalidArgumentError, TaskStoreError
from ._types import (
    Answer,
    Cancelled,
    Claimed,
    Completed,
    Diagnosis,
    Drawing,
    Explanation,
    History,
    ImportReport,
    Origin,
    Planned,
    Pruned,
    Reopened,
    Resumed,
    Role,
    Summary,
    Task,
    TaskList,
)

T = TypeVar("T")
Format = Literal["anthropic", "openai", "openai-strict", "mcp"]

_POLL_INTERVAL = 0.05


class Store:
    """One agent's handle on the store in `folder`, which is the `.tasks` folder itself.

    Each operation is one transaction, on disk before it returns, and raises a `TaskStoreError` if it is refused.
    Threads can share a handle. While it is open, a background thread renews its leases and refreshes task files.

    Without a `token` the handle makes its own. Without a `role` it is an operator, and its tools act as a worker.
    Set `shared` if several conversations use it. Any change to a task takes `if_version`.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str] = ".tasks",
        *,
        agent: str = "anonymous",
        token: str | None = None,
        role: Role | None = None,
        origin: Origin | None = None,
        shared: bool = False,
        renew_leases: bool = True,
    ) -> None:
        self.folder = Path(folder).absolute()
        caller = {"agent": agent, "token": secrets.token_hex(16) if token is None else token, "shared": shared}
        caller |= _convert.fields({"role": role, "origin": origin and dataclasses.asdict(origin)})
        self._connection = Connection(self.folder, caller, renews_leases=renew_leases)
        # Also when the handle is forgotten or the program ends, or its leases would be renewed for nobody.
        self._close = weakref.finalize(self, self._connection.close)

    def close(self) -> None:
        """Refreshes the task files a last time, and leaves the handle's leases to run out."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def flush(self) -> None:
        """Refreshes the task files now. Changes are durable without this."""
        self._connection.flush()

    def _ask(self, kind: type[T], operation: str, *, writes: bool = True, **fields: Any) -> T:
        reply = self._connection.execute(operation, _convert.fields(fields), writes=writes)
        return _convert.read(kind, _convert.with_task(reply))

    def create(
        self,
        subject: str,
        *,
        id: str | None = None,
        description: str | None = None,
        blocked_by: Iterable[str] = (),
        parent: str | None = None,
        priority: int | None = None,
        labels: Iterable[str] = (),
        review: bool = False,
        max_attempts: int | None = None,
        extra: Any = None,
    ) -> Task:
        """Creates a task. With an `id`, a repeat returns the task, and other content is a conflict."""
        work = {"subject": subject, "description": description, "parent": parent, "priority": priority, "extra": extra}
        lists: dict[str, Any] = {"blocked_by": strings(blocked_by), "labels": strings(labels)}
        return self._ask(Task, "create", id=id, review=review, max_attempts=max_attempts, **work, **lists)

    def plan(self, tasks: Iterable[Mapping[str, Any]], *, update: bool = False, dry_run: bool = False) -> Planned:
        """Creates many tasks, all or nothing. Each entry has the arguments of `create`, and may have a `key`."""
        entries = [_convert.fields(task) for task in tasks]
        return self._ask(Planned, "plan", writes=not dry_run, tasks=entries, update=update, dry_run=dry_run)

    def edit(
        self,
        id: str,
        *,
        subject: str | None = None,
        description: str | None = None,
        add_blockers: Iterable[str] = (),
        remove_blockers: Iterable[str] = (),
        parent: str | None = None,
        priority: int | None = None,
        add_labels: Iterable[str] = (),
        remove_labels: Iterable[str] = (),
        review: bool | None = None,
        max_attempts: int | None = None,
        extra: Any = None,
        if_version: int | None = None,
    ) -> Task:
        """Changes an unfinished task. An empty `description` or `parent` removes it."""
        work = {"subject": subject, "description": description, "parent": parent, "priority": priority, "extra": extra}
        lists: dict[str, Any] = {"add_blockers": strings(add_blockers), "remove_blockers": strings(remove_blockers)}
        lists |= {"add_labels": strings(add_labels), "remove_labels": strings(remove_labels)}
        return self._ask(
            Task, "edit", id=id, review=review, max_attempts=max_attempts, if_version=if_version, **work, **lists
        )

    def claim(
        self,
        id: str | None = None,
        *,
        label: str | None = None,
        lease: int | None = None,
        wait: float = 0,
        if_version: int | None = None,
    ) -> Claimed:
        """Takes the named task, or the first that can start, waiting up to `wait` seconds for it."""
        deadline = time.monotonic() + wait
        while True:
            try:
                return self._ask(Claimed, "claim", id=id, label=label, lease=lease, if_version=if_version)
            except TaskStoreError as error:
                if not error.details.get("canWait") or time.monotonic() >= deadline:
                    raise
            time.sleep(_POLL_INTERVAL)

    def resume(self, *, lease: int | None = None) -> Resumed:
        """Returns what this handle holds; else claims this agent's own reclaimable task; else claims the next."""
        reply = self._connection.execute("resume", {"lease": lease})
        return _convert.read(Resumed, reply | {"task": reply["task"] and _convert.with_task(reply)})

    def checkpoint(
        self, id: str, summary: str, *, artifacts: Iterable[str] = (), if_version: int | None = None
    ) -> Task:
        """Saves progress on a held task, and renews its lease."""
        return self._ask(
            Task, "checkpoint", id=id, summary=summary, artifacts=strings(artifacts), if_version=if_version
        )

    def renew(self, id: str, *, lease: int | None = None, if_version: int | None = None) -> Task:
        """Renews the lease on a held task."""
        return self._ask(Task, "renew", id=id, lease=lease, if_version=if_version)

    def release(
        self, id: str, *, blocked_by: Iterable[str] = (), force: bool = False, if_version: int | None = None
    ) -> Task:
        """Gives a held task back, with its checkpoint, and adds any blockers."""
        return self._ask(Task, "release", id=id, blocked_by=strings(blocked_by), force=force, if_version=if_version)

    def complete(
        self,
        id: str,
        *,
        result: str | None = None,
        evidence: Iterable[str] = (),
        force: bool = False,
        if_version: int | None = None,
    ) -> Completed:
        """Completes a held task, or hands it in for review."""
        return self._ask(
            Completed, "complete", id=id, result=result, evidence=strings(evidence), force=force, if_version=if_version
        )

    def approve(self, id: str, *, force: bool = False, if_version: int | None = None) -> Completed:
        """Accepts a task in review."""
        return self._ask(Completed, "approve", id=id, force=force, if_version=if_version)

    def reject(self, id: str, reason: str, *, force: bool = False, if_version: int | None = None) -> Task:
        """Sends a task in review back."""
        return self._ask(Task, "reject", id=id, reason=reason, force=force, if_version=if_version)

    def fail(self, id: str, error: str, *, if_version: int | None = None) -> Task:
        """Marks a held task as failed."""
        return self._ask(Task, "fail", id=id, error=error, if_version=if_version)

    def retry(self, id: str, *, delay: int | None = None, force: bool = False, if_version: int | None = None) -> Task:
        """Makes a failed task pending again, after `delay` seconds."""
        return self._ask(Task, "retry", id=id, delay=delay, force=force, if_version=if_version)

    def pause(self, id: str, reason: str, *, if_version: int | None = None) -> Task:
        """Sets a pending or held task aside."""
        return self._ask(Task, "pause", id=id, reason=reason, if_version=if_version)

    def unpause(self, id: str, *, answer: str | None = None, if_version: int | None = None) -> Task:
        """Makes a paused task pending again."""
        return self._ask(Task, "unpause", id=id, answer=answer, if_version=if_version)

    def cancel(self, id: str, *, reason: str | None = None, if_version: int | None = None) -> Cancelled:
        """Gives up an unfinished task."""
        return self._ask(Cancelled, "cancel", id=id, reason=reason, if_version=if_version)

    def reopen(self, id: str, *, if_version: int | None = None) -> Reopened:
        """Makes a completed or cancelled task pending again."""
        return self._ask(Reopened, "reopen", id=id, if_version=if_version)

    def delete(self, id: str, *, if_version: int | None = None) -> Task:
        """Removes a task that nobody holds and nothing refers to, and returns it as it was."""
        return self._ask(Task, "delete", id=id, if_version=if_version)

    def import_tasks(
        self,
        text: str,
        *,
        prefer: Literal["ours", "theirs", "newer"] | None = None,
        prefix: str | None = None,
        dry_run: bool = False,
    ) -> ImportReport:
        """Takes in the text of an export, an `issues.jsonl` or a `tasks.json`, all or nothing."""
        source = {"files": [{"name": "the text", "text": text}], "prefer": prefer, "prefix": prefix}
        return self._ask(ImportReport, "import", writes=not dry_run, dry_run=dry_run, **source)

    def export_tasks(self) -> str:
        """Every task as JSON Lines, in creation order."""
        tasks = self._connection.execute("export", {}, writes=False)["tasks"]
        return "".join(json.dumps(task) + "\n" for task in tasks)

    def doctor(self, *, repair: bool = False) -> Diagnosis:
        """Checks the store, and names each thing that is wrong with its remedy."""
        return self._ask(Diagnosis, "doctor", writes=repair, repair=repair)

    def prune(self, older_than: int, *, dry_run: bool = False) -> Pruned:
        """Removes the finished tasks that nothing unfinished needs, and the history, from that many days ago."""
        return self._ask(Pruned, "prune", writes=not dry_run, older_than=older_than, dry_run=dry_run)

    def show(self, id: str) -> Task:
        """Reads one task."""
        return self._ask(Task, "show", writes=False, id=id)

    def list(
        self,
        *,
        states: Iterable[str] = (),
        label: str | None = None,
        owner: str | None = None,
        search: str | None = None,
        order: Literal["priority", "topological"] = "priority",
        limit: int | None = None,
        all: bool = False,
        cursor: str | None = None,
    ) -> TaskList:
        """Lists tasks: by default, the first 50 unfinished ones."""
        filters = {"states": strings(states), "label": label, "owner": owner, "search": search}
        return self._ask(TaskList, "list", writes=False, order=order, limit=limit, all=all, cursor=cursor, **filters)

    def ready(self, *, label: str | None = None, limit: int | None = None, cursor: str | None = None) -> TaskList:
        """Lists what `claim` would hand out, in that order."""
        return self._ask(TaskList, "ready", writes=False, label=label, limit=limit, cursor=cursor)

    def why(self, id: str) -> Explanation:
        """Traces what a task waits for, down to the root causes."""
        return self._ask(Explanation, "why", writes=False, id=id)

    def status(self) -> Summary:
        """Sums up the store."""
        return dataclasses.replace(self._ask(Summary, "status", writes=False), store=str(self.folder))

    def graph(self, id: str | None = None, *, all: bool = False, limit: int | None = None) -> Drawing:
        """Picks tasks and edges to draw: the unfinished ones, or those around `id`."""
        return self._ask(Drawing, "graph", writes=False, id=id, all=all, limit=limit)

    def log(self, id: str | None = None, *, after: int | None = None, limit: int | None = None) -> History:
        """Reads the history of changes, oldest first."""
        return self._ask(History, "log", writes=False, id=id, after=after, limit=limit)

    def tools(self, format: Format = "anthropic", *, classic: bool = False) -> builtins.list[dict[str, Any]]:
        """The definitions of the tools, to send to a model's API."""
        if format not in (formats := get_args(Format)):
            raise InvalidArgumentError(f"There is no format {format!r}.", f"Use one of: {', '.join(formats)}.")
        return builtins.list(json.loads(self._connection.definitions("classic" if classic else "standard", format)))

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> Answer:
        """Calls a tool with the arguments as the model gave them. A refusal is an answer too, for the model to read."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments)
        # Half a surrogate pair, which a model can produce, has no UTF-8 form.
        answer = self._connection.call_tool(*(part.encode(errors="backslashreplace").decode() for part in (name, text)))
        return Answer(answer.text, answer.error and answer.error.replace("-", "_"))
