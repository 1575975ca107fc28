"""Keeps an instance on the store's folder, and does the chores that fall due between calls."""

import json
import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import wasmtime

from . import _errors, _folder
from ._instance import Instance, check_not_forked, record

T = TypeVar("T")

_FLUSH_DELAY = 0.05
_RENEWAL_INTERVAL = 1.0

_log = logging.getLogger("taskstore")


class Connection:
    def __init__(self, folder: Path, caller: dict[str, Any], *, renews_leases: bool) -> None:
        self._folder = folder
        self._caller = caller
        self._caller_json = json.dumps(caller)
        self._renews_leases = renews_leases
        self._changed = threading.Condition()
        self._instance: Instance | None = None
        self._opened_on: tuple[int, int] | None = None
        self._flush_due = self._renewal_due = math.inf
        self._caretaker: threading.Thread | None = None
        self._is_closed = False
        self._run(lambda _: None, writes=False)

    def execute(self, operation: str, fields: dict[str, Any], *, writes: bool = True) -> dict[str, Any]:
        """Only a request that `writes` is followed by chores, which may write too."""
        try:
            request = json.dumps({operation: fields})
        except (TypeError, ValueError) as cause:
            raise _errors.InvalidArgumentError(f"The request is not JSON: {cause}.", "Pass plain values.") from cause
        outcome = self._run(
            lambda instance: instance.call("session", "execute", self._caller_json, request),
            writes=writes,
            is_read_only=lambda outcome: outcome.tag == "err" and json.loads(outcome.payload)["code"] == "read_only",
        )
        reply: dict[str, Any] = json.loads(outcome.payload)
        if outcome.tag == "err":
            raise _errors.from_json(reply)
        return reply

    def definitions(self, tool_set: str, form: str) -> str:
        role = self._caller.get("role")
        return str(
            self._run(lambda instance: instance.call("tools", "definitions", tool_set, form, role), writes=False)
        )

    def call_tool(self, name: str, arguments: str) -> Any:
        origin = self._caller.get("origin")
        caller = record(**{"role": None, **self._caller, "origin": origin and record(**origin)})
        return self._run(
            lambda instance: instance.call("tools", "call", caller, name, arguments),
            writes=True,
            is_read_only=lambda answer: bool(answer.error == "read-only"),
        )

    def flush(self) -> None:
        check_not_forked()
        with self._changed:
            self._flush_due = math.inf
            if self._instance:
                self._call(lambda instance: instance.call("session", "flush"), writes=False)
                self._report_warnings()

    def close(self) -> None:
        check_not_forked()
        with self._changed:
            self._is_closed = True
            self._changed.notify()
            try:
                self.flush()
            finally:
                self._drop_instance()

    def _run(
        self, call: Callable[[Instance], T], *, writes: bool, is_read_only: Callable[[T], bool] = lambda _: False
    ) -> T:
        check_not_forked()
        with self._changed:
            if self._is_closed:
                raise ValueError("the store is closed")
            # A busy caller can keep the lock from the background thread, so it lends a hand.
            self._do_due_chores()
            try:
                outcome = self._call(call, writes=writes)
                # The component has found something to store. Until now, a refusal has left no folder behind.
                if self._opened_on is None and is_read_only(outcome):
                    _folder.make(self._folder)
                    outcome = self._call(call, writes=writes)
            finally:
                if writes:
                    self._schedule_chores()
            if not writes:
                self._report_warnings()
            return outcome

    def _call(self, call: Callable[[Instance], T], *, writes: bool) -> T:
        found = _folder.identify(self._folder)
        has_started = False
        try:
            if not self._instance or found != self._opened_on:
                self._drop_instance()
                if found:
                    _folder.prepare(self._folder)
                self._instance, self._opened_on = Instance(self._folder if found else None), found
            has_started = True
            return call(self._instance)
        except wasmtime.WasmtimeError as trap:
            self._drop_instance()
            cause = str(trap).strip().splitlines()[-1].strip()
            raise _errors.unavailable(
                f"Cannot use {self._folder}: {cause}", may_have_been_made=writes and has_started
            ) from trap

    def _drop_instance(self) -> None:
        if self._instance:
            self._instance.close()
        self._instance = None

    def _report_warnings(self) -> None:
        for warning in self._call(lambda instance: instance.call("session", "take-warnings"), writes=False):
            _log.warning("%s", warning)

    def _schedule_chores(self) -> None:
        now, before = time.monotonic(), min(self._flush_due, self._renewal_due)
        self._flush_due = min(self._flush_due, now + _FLUSH_DELAY)
        if self._renews_leases:
            self._renewal_due = min(self._renewal_due, now + _RENEWAL_INTERVAL)
        if not self._caretaker:
            self._caretaker = threading.Thread(target=self._take_care, name="taskstore", daemon=True)
            self._caretaker.start()
        if self._flush_due < before:
            self._changed.notify()

    def _take_care(self) -> None:
        with self._changed:
            while not self._is_closed:
                self._do_due_chores()
                self._changed.wait(
                    min(min(self._flush_due, self._renewal_due) - time.monotonic(), threading.TIMEOUT_MAX)
                )

    def _do_due_chores(self) -> None:
        now = time.monotonic()
        try:
            if self._renewal_due <= now:
                self._renewal_due = now + _RENEWAL_INTERVAL
                # Only a later write can make the caller a holder again.
                if not self.execute("keep_alive", {})["leases"]:
                    self._renewal_due = math.inf
            if self._flush_due <= now:
                self.flush()
        except _errors.TaskStoreError as error:
            _log.warning("Leases or task files were not refreshed. %s", error)
