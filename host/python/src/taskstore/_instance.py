"""One instance of the component, with the store's folder as its only capability."""

import contextlib
import functools
import importlib.resources
import os
from pathlib import Path
from typing import Any

import wasmtime
from wasmtime import component

from ._errors import unavailable

_MEMORY_LIMIT = 3 << 30
_PACKAGE = "taskstore:store/{}@0.1.0"


@functools.cache
def _compiled() -> tuple[wasmtime.Engine, component.Component, int]:
    """Also returns the process that did this."""
    config = wasmtime.Config()
    # Without a usable cache folder, each process compiles for itself.
    with contextlib.suppress(wasmtime.WasmtimeError):
        config.cache = True
    engine = wasmtime.Engine(config)
    wasm = importlib.resources.files(__package__).joinpath("taskstore.wasm").read_bytes()
    return engine, component.Component(engine, wasm), os.getpid()


def check_not_forked() -> None:
    """wasmtime does its file operations on threads, and after a fork would wait for them for ever."""
    if _compiled()[2] != os.getpid():
        hint = 'Start processes with multiprocessing.get_context("spawn"), or fork before the first store is opened.'
        raise unavailable("This process was forked from one that had opened a store", hint=hint)


def record(**fields: Any) -> component.Record:
    """A WIT record, as wasmtime takes it."""
    made = component.Record()
    vars(made).update({name.replace("_", "-"): value for name, value in fields.items()})
    return made


class Instance:
    """After a `wasmtime.WasmtimeError` from any call it is spent."""

    def __init__(self, folder: Path | None) -> None:
        engine, self._component, _ = _compiled()
        # A new configuration has no environment, arguments, streams or network.
        wasi = wasmtime.WasiConfig()
        if folder:
            wasi.preopen_dir(str(folder), str(folder))
        self._store = wasmtime.Store(engine)
        self._store.set_wasi(wasi)
        self._store.set_limits(memory_size=_MEMORY_LIMIT)
        linker = component.Linker(engine)
        linker.add_wasip2()
        self._instance = linker.instantiate(self._store, self._component)
        self._functions: dict[str, component.Func] = {}
        self.call("session", "configure", record(defer_task_files=True, folder_on_demand=True))

    def call(self, interface: str, name: str, *arguments: Any) -> Any:
        if name not in self._functions:
            exports = self._component.get_export_index(_PACKAGE.format(interface))
            index = self._component.get_export_index(name, exports)
            function = self._instance.get_func(self._store, index) if index else None
            assert function, f"the component exports {name}"
            self._functions[name] = function
        return self._functions[name](self._store, *arguments)

    def close(self) -> None:
        self._store.close()
