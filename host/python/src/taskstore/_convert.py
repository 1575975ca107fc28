"""Between the store's JSON and this package's types, driven by their annotations."""

import dataclasses
import functools
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Any, TypeVar

T = TypeVar("T")
Reader = Callable[[Any], Any]


@functools.lru_cache(maxsize=256)
def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)


def fields(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments as the fields of a request."""
    return {camel(name): value for name, value in arguments.items() if value is not None}


def strings(items: Iterable[str]) -> list[str]:
    """A bare string is one item, not a list of its letters."""
    return [items] if isinstance(items, str) else list(items)


def with_task(reply: dict[str, Any]) -> dict[str, Any]:
    """The reply with the fields of its task as its own."""
    return {**reply.get("task", {}), **reply}


def read(kind: type[T], json: dict[str, Any]) -> T:
    return typing.cast(T, _object_reader(typing.cast(type, kind))(json))


@functools.cache
def _object_reader(kind: type) -> Reader:
    plan = [(camel(name), _reader(hint)) for name, hint in typing.get_type_hints(kind).items()]
    return lambda json: kind(
        *[value if (value := json.get(name)) is None or not reader else reader(value) for name, reader in plan]
    )


def _reader(hint: Any) -> Reader | None:
    """`None` where the JSON value is right as it is."""
    if isinstance(hint, types.UnionType):
        return _reader(typing.get_args(hint)[0])
    if typing.get_origin(hint) is list:
        item = _reader(typing.get_args(hint)[0])
        return (lambda items: [item(each) for each in items]) if item else None
    if hint is datetime:
        return datetime.fromisoformat
    return _object_reader(hint) if isinstance(hint, type) and dataclasses.is_dataclass(hint) else None
