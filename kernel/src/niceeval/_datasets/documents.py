"""What JSON and YAML files have in common: where the cases stand, and what a case is."""

from typing import Any

from niceeval._datasets.cases import Case, folded
from niceeval._datasets.source import Source

_LIST_KEYS = ("cases", "testcases", "tests", "data", "rows", "records", "items", "examples", "samples")


def key_of_cases(document: dict[str, Any]) -> str | None:
    """The key that holds the cases, in a file that wraps them in an object."""
    keys = [key for key, value in document.items() if isinstance(value, list)]
    keys = [key for key in keys if len(document) == 1 or folded(key) in _LIST_KEYS]
    return keys[0] if len(keys) == 1 else None


def no_list(source: Source) -> Exception:
    return source.error('holds one object, not a list of cases. Make it a list, or put one under "cases".')


def as_case(source: Source, value: object, line: int) -> Case:
    if not isinstance(value, dict):
        got = {str: "text", list: "a list", type(None): "nothing"}.get(type(value), "a single value")
        raise source.error(
            f'a case needs named fields, such as {{"question": "..."}}, but this is {got}.', line
        )
    return Case(value)
