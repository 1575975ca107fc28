"""python driver.py MODE ...: uses the package for the Rust tests and the benchmark, on ./.tasks."""

import dataclasses
import importlib
import json
import re
import sys
import time
from datetime import datetime
from pathlib import Path

start = time.perf_counter()
taskstore = importlib.import_module("taskstore")


def as_json(value):
    if dataclasses.is_dataclass(value):
        return {re.sub("_(.)", lambda it: it[1].upper(), name): field for name, field in vars(value).items()}
    assert isinstance(value, datetime)
    return value.isoformat()


def fields_of(step):
    return {re.sub("([A-Z])", r"_\1", name).lower(): value for name, value in step["with"].items()}


def scenario(path):
    for step in json.loads(Path(path).read_text()):
        fields = fields_of(step)
        with taskstore.Store(agent=step["as"], token=step["as"], role=step["as"].split("-")[0]) as store:
            try:
                reply = getattr(store, step["do"])(**fields)
            except taskstore.TaskStoreError as error:
                reply = {"error": {"code": error.code, **error.details}}
        print(json.dumps(reply, default=as_json))


def drain(agent):
    store = taskstore.Store(agent=agent)
    while True:
        task = store.claim(wait=600)
        print(f"claim {task.id}\n", end="", flush=True)
        store.complete(task.id, result=agent)
        print(f"complete {task.id}\n", end="", flush=True)


def time_open():
    taskstore.Store().ready(limit=1)
    print((time.perf_counter() - start) * 1e3)


def time_steps():
    with taskstore.Store() as store:
        for step in json.loads(Path("steps.json").read_text()):
            fields, begin = fields_of(step), time.perf_counter()
            getattr(store, step["do"])(**fields)
            print((time.perf_counter() - begin) * 1e3)


def time_rounds(rounds):
    with taskstore.Store() as store:
        store.status()
        begin = time.perf_counter()
        for _ in range(int(rounds)):
            store.complete(store.claim().id)
    print((time.perf_counter() - begin) * 1e3 / 2 / int(rounds))


globals()[sys.argv[1].replace("-", "_")](*sys.argv[2:])
