"""What one run of a CLI printed: JSON lines, read into events."""

import json
from abc import ABC, abstractmethod
from typing import Any, Literal, NamedTuple

from niceeval.adapter import Event, Usage

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)


class Ending(NamedTuple):
    """`failed` is the agent's own doing, and is graded. `errored` is its model server's, and is not."""

    status: Literal["completed", "failed", "errored"]
    reason: str = ""


class Unusable(Exception):
    """The rest of the stream is not worth waiting for."""


class Stream(ABC):
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.ending: Ending | None = None
        self.gap: str | None = None
        """Why the events may not be all of them."""
        self.conversation: str | None = None
        self.model: str | None = None
        self.usage: Usage | None = None
        self._lines = 0

    @abstractmethod
    def read(self, frame: dict[str, Any]) -> None:
        """May raise any of `MALFORMED`."""

    def feed(self, line: str) -> None:
        self._lines += 1
        try:
            if line.strip():
                self.read(json.loads(line))
        except MALFORMED:
            self.withdraw(f"line {self._lines} of the agent's output could not be read")

    def withdraw(self, why: str) -> None:
        self.gap = self.gap or why


def plain(content: Any) -> Any:
    """Content blocks as one text, if they are all text."""
    if isinstance(content, list) and all(isinstance(block, dict) and "text" in block for block in content):
        return "\n".join(block["text"] for block in content)
    return content


def usage_since(before: Usage | None, now: Usage | None) -> Usage | None:
    """One turn's share of a conversation's running totals."""
    if before is None or now is None:
        return None
    share = {
        name: total - earlier
        for name, total in now
        if total is not None and (earlier := getattr(before, name)) is not None
    }
    # Totals that shrink are not running totals, and nothing says what they are instead.
    return Usage(**share) if all(value >= 0 for value in share.values()) else None
