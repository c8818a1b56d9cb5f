"""Keeps what an attempt prints with that attempt, and redacts whatever else is printed."""

import sys
from collections.abc import Iterable
from typing import Any, TextIO

from niceeval._authoring.stage import Services
from niceeval._authoring.state import current_attempt


class _Router:
    def __init__(self, stream: TextIO, services: Services) -> None:
        self._stream, self._services = stream, services

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if attempt := current_attempt.get():
            attempt.write(text)
        else:
            self._stream.write(self._services.redactor.text(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        return current_attempt.get() is None and self._stream.isatty()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def route_prints(services: Services) -> None:
    """Call it before the project's adapters load: their logging handlers keep the stream they find."""
    sys.stdout, sys.stderr = _Router(sys.stdout, services), _Router(sys.stderr, services)
