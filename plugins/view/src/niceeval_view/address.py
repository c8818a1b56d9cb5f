"""Where a page is, and which part of a long list it shows."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, TypeVar
from urllib.parse import urlencode

from pydantic import Field

T = TypeVar("T")
Context: TypeAlias = dict[str, Any]
Number: TypeAlias = Annotated[int, Field(ge=0, lt=10**12)]
"""A page's or an attempt's number, from 0."""


class Address(NamedTuple):
    kind: str
    query: tuple[tuple[str, str], ...] = ()

    def but(self, **changes: object) -> "Address":
        """An empty value drops its parameter, so that each view has one address."""
        merged = {**dict(self.query), **{name: str(value or "") for name, value in changes.items()}}
        return Address(self.kind, tuple(sorted(pair for pair in merged.items() if pair[1])))

    @property
    def url(self) -> str:
        query = urlencode(self.query, safe="/:@", errors="backslashreplace")
        return f"/{'' if self.kind == 'history' else self.kind}{'?' * bool(query)}{query}"


def at(kind: str, **query: object) -> Address:
    return Address(kind).but(**query)


def attempt_at(run: str, key: Sequence[Any]) -> Address:
    """`key` starts with the arm, the eval and the attempt's number, as a row does."""
    return at("attempt", run=run, arm=key[0], eval=key[1], n=key[2])


class Pager(NamedTuple):
    parameter: str
    number: int
    size: int
    total: int

    @classmethod
    def over(cls, parameter: str, wanted: int, size: int, total: int) -> "Pager":
        """Past the end is the last page."""
        return cls(parameter, min(wanted, max(total - 1, 0) // size), size, total)

    @property
    def first(self) -> int:
        return self.number * self.size

    @property
    def end(self) -> int:
        return min(self.first + self.size, self.total)

    @property
    def last_number(self) -> int:
        return (self.total - 1) // self.size

    def of(self, items: Sequence[T]) -> Sequence[T]:
        return items[self.first : self.end]
