"""`t`: what an eval function gets."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NoReturn

from niceeval._authoring.agent_context import NO_SANDBOX
from niceeval._authoring.changes import ChangeAssertions
from niceeval._authoring.checking import check
from niceeval._authoring.evidence import Evidence
from niceeval._authoring.handles import Handle, PointsHandle, checked_points
from niceeval._authoring.sessions import Session, open_session
from niceeval._authoring.state import AttemptState, current_group
from niceeval._hooks.agents import Agent
from niceeval._model.behaviour import Behaviour
from niceeval._model.errors import UsageError
from niceeval._model.match import MATCHED, Match

if TYPE_CHECKING:
    from niceeval._sandbox.sandbox import Sandbox
    from niceeval._sandbox.service import Workspace


class EvalContext(Session, ChangeAssertions):
    """Drives the first session. Its assertions see every session of the main agent."""

    __slots__ = ()

    def __init__(self, attempt: AttemptState) -> None:
        self._attempt, self._kind = attempt, "t"
        self._evidence = Evidence(attempt.main_sessions, attempt.main_sessions)
        self._log = open_session(attempt, attempt.stage.agent, opponent=False)

    @property
    def model(self) -> str | None:
        return self._attempt.stage.model

    @property
    def flags(self) -> dict[str, Any]:
        return self._attempt.flags

    @property
    def attempt(self) -> int:
        """Which run of the eval this is, from 0."""
        return self._attempt.index

    @property
    def o11y(self) -> Behaviour:
        """A summary of what the agent has done so far."""
        return self._attempt.summary()

    @property
    def sandbox(self) -> "Sandbox":
        sandbox: Sandbox = self._workspace().sandbox
        return sandbox

    def _workspace(self) -> "Workspace":
        if self._attempt.recording:
            self._attempt.mistake("a sandbox eval cannot be replayed. Run it without --replay.")
        return self._attempt.workspace or self._attempt.mistake(
            f"this eval needs a sandbox, but {NO_SANDBOX}"
        )

    def check(self, value: object, match: Match, /) -> Handle:
        """Registers one assertion on `value` as it is now."""
        return check(self._attempt, value, match)

    def score(self, points: float) -> PointsHandle:
        """Adds points directly, in a score eval."""
        attempt = self._attempt
        weight = checked_points(attempt, points)
        assertion = attempt.register(
            {"name": "score", "config": {"points": weight}}, None, MATCHED, vet=False
        )
        assertion["weight"] = weight
        return PointsHandle(attempt, assertion)

    def new_session(self, agent: str | Agent | None = None) -> Session:
        """A fresh conversation. Naming an agent starts an opponent, which `t.*` does not see."""
        attempt = self._attempt
        if agent is None:
            return Session(attempt, open_session(attempt, attempt.stage.agent, opponent=False))
        try:
            opponent = attempt.stage.services.find_agent(agent)
        except UsageError as error:
            attempt.mistake(str(error))
        return Session(attempt, open_session(attempt, opponent, opponent=True))

    def skip(self, reason: str = "") -> NoReturn:
        if not self._attempt.stopped:
            self._attempt.skipped = str(reason)
        self._attempt.stop()

    def log(self, *values: object, **fields: object) -> None:
        """Keeps a line with the attempt."""
        parts = [*map(str, values), *(f"{name}={value!r}" for name, value in fields.items())]
        self._attempt.write(" ".join(parts) + "\n")

    @contextlib.contextmanager
    def group(self, title: str) -> Iterator[None]:
        """Puts a heading over the assertions made inside. It changes no result."""
        token = current_group.set((*current_group.get(), str(title)))
        try:
            yield
        finally:
            current_group.reset(token)
