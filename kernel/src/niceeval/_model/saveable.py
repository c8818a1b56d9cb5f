"""Snapshots of live values as JSON data."""

import copy
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

Json: TypeAlias = Any
MAX_DEPTH = 200
_LARGEST_INT = 10**4000
_AS_THEY_ARE = frozenset([str, bool, type(None)])
_IMMUTABLE = _AS_THEY_ARE | {int, float}


class Unsaveable(ValueError):
    """A value that no record can hold."""


def to_saveable(value: object, depth: int = 0) -> Json:
    """A deep JSON copy. What JSON lacks is tagged: `$bytes`, `$float`, `$regex`.

    A class chooses its own form with a `__saveable__()` method.
    """
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if depth > MAX_DEPTH:
        raise Unsaveable(f"it is circular, or nested more than {MAX_DEPTH} levels deep")
    depth += 1
    if kind is dict:
        return _saveable_mapping(value, depth)  # type: ignore[arg-type]
    if kind is list or kind is tuple:
        return [v if type(v) is str else to_saveable(v, depth) for v in value]  # type: ignore[attr-defined]
    if kind is int:
        return value if abs(value) < _LARGEST_INT else hex(value)  # type: ignore[arg-type]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {"$float": repr(float(value))}
    if hasattr(kind, "__saveable__"):
        return to_saveable(value.__saveable__(), depth)  # type: ignore[attr-defined]
    return _saveable_object(value, depth)


def _saveable_mapping(value: Mapping[Any, Any], depth: int) -> Json:
    saved = {}
    for key, item in value.items():
        name = key if type(key) is str else str(to_saveable(key, depth))
        plain = type(item) in _AS_THEY_ARE or (type(item) is int and abs(item) < _LARGEST_INT)
        saved[name] = item if plain else to_saveable(item, depth)
    return saved


def _saveable_object(value: object, depth: int) -> Json:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, bytes | bytearray | memoryview):
        # Text, not base64, so that redaction still finds a secret inside.
        return {"$bytes": bytes(value).decode("utf-8", "surrogateescape")}
    if isinstance(value, re.Pattern):
        return {"$regex": to_saveable(value.pattern), "flags": int(value.flags & ~re.UNICODE)}
    if isinstance(value, Mapping):
        return _saveable_mapping(value, depth)
    if isinstance(value, set | frozenset):
        return sorted((to_saveable(item, depth) for item in value), key=repr)
    if isinstance(value, list | tuple):
        return to_saveable(list(value), depth)
    if isinstance(value, Iterator):
        raise Unsaveable("reading an iterator would use it up; pass list(...) of it")
    try:
        if isinstance(value, BaseModel):
            return to_saveable(value.model_dump(), depth)
        return to_saveable(to_jsonable_python(value, bytes_mode="utf8"), depth)
    except Exception:
        raise Unsaveable(f"pydantic cannot serialise a {type(value).__name__}") from None


def saveable_or_note(value: object) -> Json:
    """For context that decides nothing, where a note is better than losing the attempt."""
    try:
        return to_saveable(value)
    except Unsaveable as error:
        return {"$unsaveable": f"{type(value).__name__}: {error}"}


def restored(saved: Json) -> Any:
    """Undoes the tags of `to_saveable` for bytes and floats. Other types stay JSON."""
    if isinstance(saved, list):
        return [restored(item) for item in saved]
    if not isinstance(saved, dict):
        return saved
    if saved.keys() == {"$bytes"}:
        return saved["$bytes"].encode("utf-8", "surrogateescape")
    if saved.keys() == {"$float"}:
        return float(saved["$float"])
    return {key: restored(item) for key, item in saved.items()}


def detached(value: Any, depth: int = 0) -> Any:
    """Copies dicts, lists and sets, so that their owner's later edits do not show here."""
    kind = type(value)
    if kind in _IMMUTABLE:
        return value
    if depth > MAX_DEPTH:
        raise Unsaveable(f"a value is circular, or nested more than {MAX_DEPTH} levels deep")
    if kind is dict:
        twin = value.copy()
        for key, item in value.items():
            if type(item) not in _IMMUTABLE:
                twin[key] = detached(item, depth + 1)
        return twin
    if kind is list:
        return [item if type(item) in _IMMUTABLE else detached(item, depth + 1) for item in value]
    if isinstance(value, dict):
        # A subclass, such as a dataset's row, keeps its ways.
        twin = copy.copy(value)
        twin.update(detached(dict(value), depth))
        return twin
    if kind is set:
        return set(value)
    return value
