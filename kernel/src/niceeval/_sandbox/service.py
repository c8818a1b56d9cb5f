"""SEAM: what the runner calls. The signatures are fixed; the bodies are to be written."""

from collections.abc import Awaitable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from niceeval._model.records import SandboxRecord
from niceeval._model.redaction import Redactor
from niceeval._model.saveable import Json

T = TypeVar("T")


class WorkspaceHost(Protocol):
    """The attempt, as its sandbox sees it."""

    @property
    def timeout(self) -> float: ...

    @property
    def redactor(self) -> Redactor: ...

    async def off_the_clock(self, phase: str, work: Awaitable[T]) -> T:
        """Awaits work that the attempt's timeout does not cover, and notes it in the trace."""

    def behaviour(self) -> dict[str, Json]:
        """The `o11y` object of `__niceeval__/results.json`, as of now."""


class Workspace:
    """One attempt's sandbox. Creating it is free: it starts at `start()` or at first use."""

    sandbox: Any  # t.sandbox
    agent_sandbox: Any  # ctx.sandbox

    async def start(self) -> None: ...

    async def before_send(self) -> None: ...

    async def after_send(self) -> None:
        """Called under a shield, also after a timeout or an error, once the turn is in `behaviour()`."""

    async def close(self, *, passed: bool) -> None:
        """Called under a shield. Stops the sandbox, or keeps it if asked to and not `passed`."""

    def record(self) -> SandboxRecord | None:
        """Called after `close`, even if that raised. `None` if it never started."""


class SandboxService:
    """One per arm."""

    def __init__(
        self, backend: Any, *, agent_setup: Sequence[Any], keep: bool, root: Path, redactor: Redactor
    ) -> None:
        """Does no I/O. Raises `UsageError` if `backend` is not a sandbox backend."""

    @property
    def isolates(self) -> bool: ...

    def describe(self) -> Json:
        """The backend's name and options, saved so that --resume can say what changed."""

    async def prepare(self) -> None:
        """Checks the engine, builds the image and snapshot. Idempotent. Raises `SetupError`."""

    def workspace(self, host: WorkspaceHost) -> Workspace: ...

    async def close(self) -> None:
        """Called under a shield when the arm is done, prepared or not."""
