"""Matches on numbers, types and command results."""

import functools
from collections.abc import Callable, Hashable
from decimal import Decimal
from numbers import Real
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from niceeval._model.errors import AuthorError
from niceeval._model.match import MATCHED, Match, PartialText, Result, decided, wrong_type
from niceeval._model.options import describe_invalid
from niceeval._model.saveable import Json


def is_number(value: object) -> bool:
    """NaN is none: it fails every comparison, so it would pass every negated one."""
    return isinstance(value, int | float | Real | Decimal) and not isinstance(value, bool) and value == value


class _Numeric(Match):
    __slots__ = ("_holds",)

    def __init__(self, name: str, holds: Callable[[Any], bool], **bounds: float) -> None:
        for bound in bounds.values():
            if not is_number(bound):
                raise AuthorError(
                    f"{name} needs a number, not {bound!r}. A CSV's cells are text: use float(...)."
                )
        super().__init__(name, **bounds)
        self._holds = holds

    def evaluate(self, subject: Any) -> Result:
        if not is_number(subject):
            return wrong_type(subject, "a number")
        return decided(self._holds(subject), "out of range")


def greater_than(bound: float) -> Match:
    return _Numeric("greater_than", lambda n: n > bound, bound=bound)


def greater_or_equal(bound: float) -> Match:
    return _Numeric("greater_or_equal", lambda n: n >= bound, bound=bound)


def less_than(bound: float) -> Match:
    return _Numeric("less_than", lambda n: n < bound, bound=bound)


def less_or_equal(bound: float) -> Match:
    return _Numeric("less_or_equal", lambda n: n <= bound, bound=bound)


def between(low: float, high: float) -> Match:
    """From `low` to `high`, both included."""
    match = _Numeric("between", lambda n: low <= n <= high, low=low, high=high)
    if low > high:
        raise AuthorError(f"no number is between {low} and {high}. Give the lower bound first.")
    return match


def close_to(expected: float, tolerance: float = 1e-6) -> Match:
    """At most `tolerance` away."""

    def holds(n: Any) -> bool:
        # Decimal, so that 1.1 is within 0.1 of 1.0 as it is on paper.
        return n == expected or abs(_decimal(n) - _decimal(expected)) <= _decimal(tolerance)

    return _Numeric("close_to", holds, expected=expected, tolerance=tolerance)


def _decimal(number: Any) -> Decimal:
    return Decimal(number if isinstance(number, int | Decimal) else repr(float(number)))


class _IsDefined(Match):
    __slots__ = ()

    def evaluate(self, subject: Any) -> Result:
        if type(subject) is PartialText and not subject:
            return Result("unavailable", subject.why)
        return decided(subject is not None, "it is None")


def is_defined() -> Match:
    """Anything but `None`."""
    return _IsDefined("is_defined")


def _validator(annotation: Any) -> tuple[TypeAdapter[Any], Json]:
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    except PydanticUserError as error:
        raise AuthorError(f"valid_as: pydantic cannot validate {annotation!r}: {error.message}") from None
    try:
        return adapter, adapter.json_schema()
    except PydanticUserError:
        return adapter, None


_cached_validator = functools.lru_cache(maxsize=256, typed=True)(_validator)


class _ValidAs(Match):
    __slots__ = ("_adapter", "_strict")

    def __init__(self, annotation: Any, strict: bool) -> None:
        self._adapter, schema = (_cached_validator if isinstance(annotation, Hashable) else _validator)(
            annotation
        )
        self._strict = strict or None
        name = annotation.__name__ if isinstance(annotation, type) else repr(annotation)
        super().__init__("valid_as", type=name, strict=strict, schema=schema)

    def evaluate(self, subject: Any) -> Result:
        if type(subject) is PartialText:
            return Result("unavailable", subject.why)
        try:
            self._adapter.validate_python(subject, strict=self._strict)
        except ValidationError as error:
            return Result("mismatched", describe_invalid(error))
        return MATCHED


def valid_as(type: Any, *, strict: bool = False) -> Match:
    """A value that pydantic validates as this type."""
    return _ValidAs(type, strict)


class _CommandSucceeded(Match):
    __slots__ = ()

    def evaluate(self, subject: Any) -> Result:
        if not hasattr(subject, "exit_code") or not hasattr(subject, "timed_out"):
            return wrong_type(subject, "a command's result")
        if subject.timed_out:
            return Result("mismatched", "the command timed out")
        return decided(subject.exit_code == 0, f"exit status {subject.exit_code}")


def command_succeeded() -> Match:
    """A sandbox command that exited with 0."""
    return _CommandSucceeded("command_succeeded")
