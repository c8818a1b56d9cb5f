"""Keeps what an attempt prints or warns of with that attempt, and redacts whatever else is printed."""

import io
import re
import sys
import warnings
from collections.abc import Iterable
from typing import Any, TextIO

from niceeval._authoring.stage import Services
from niceeval._authoring.state import current_attempt

_FORGOTTEN = r"coroutine '(?:.*\.)?(\w+)' was never awaited"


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

    @property
    def buffer(self) -> Any:
        return self._stream.buffer if current_attempt.get() is None else _Bytes(self)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Bytes(io.RawIOBase):
    def __init__(self, router: _Router) -> None:
        self._router = router

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._router.write(bytes(data).decode(errors="replace"))
        return len(data)


def _blame_forgotten_awaits() -> None:
    """Python warns as it drops a coroutine that never ran. In an eval, that is a step that never happened."""
    show = warnings.showwarning

    def show_or_blame(
        message: Warning | str, category: type[Warning], filename: str, lineno: int, *more: Any
    ) -> None:
        attempt, forgotten = current_attempt.get(), re.match(_FORGOTTEN, str(message))
        path = attempt and attempt.files[filename]
        if not (attempt and forgotten and path and path.startswith("evals/")):
            show(message, category, filename, lineno, *more)
        elif not attempt.stopped:
            attempt.note(
                "author", f"{forgotten[1]}() was never awaited. Put `await` before it.", f"{path}:{lineno}"
            )

    warnings.showwarning = show_or_blame  # type: ignore[assignment]
    warnings.filterwarnings("always", _FORGOTTEN, RuntimeWarning)


def route_prints(services: Services) -> None:
    """Call it before the project's adapters load: their logging handlers keep the stream they find."""
    _blame_forgotten_awaits()
    sys.stdout, sys.stderr = _Router(sys.stdout, services), _Router(sys.stderr, services)
