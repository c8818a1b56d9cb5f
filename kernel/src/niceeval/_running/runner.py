"""Runs jobs in this process. An executor's workers each have one of these."""

import asyncio
import functools
import json
from pathlib import Path
from typing import TYPE_CHECKING, Self

from niceeval import __version__
from niceeval._authoring.state import AttemptState
from niceeval._hooks.protocols import Finished, Job
from niceeval._model.codec import SavedAttempt, freeze
from niceeval._model.errors import SetupError, UsageError
from niceeval._model.records import ErrorKind
from niceeval._model.redaction import Redactor
from niceeval._running.attempt import release, run_attempt, why_unusable
from niceeval._running.capture import route_prints
from niceeval._running.discovery import Eval
from niceeval._running.loop import prepare_loop
from niceeval._running.plan import Arm, Request, plan
from niceeval._running.project import Project
from niceeval._running.record import build_record
from niceeval._running.tracing import traces_of
from niceeval._support.calling import call_hook

if TYPE_CHECKING:
    from niceeval._running.outline import Outline


class AttemptRunner:
    def __init__(self, project: Project, request: Request, arms: list[Arm]) -> None:
        self.root, self.request = project.root, request
        self.services = project.services
        self._project = project
        self._arms = {arm.id: (arm, {found.id: found for found in arm.evals}) for arm in arms}
        self._preparing: dict[str, asyncio.Task[str | None]] = {}
        self._traces = traces_of(self.services.trace_prefix)
        self._running: set[AttemptState] = self._traces.running if project.config.tracer else set()
        self._interrupted = False
        self._replay = None
        if request.replay:
            from niceeval._running.replay import Replay

            self._replay = Replay(project.root, request.replay, arms)

    @classmethod
    def load(cls, root: Path, request: Request) -> Self:
        """Loads a project and plans the request anew, as a worker does. One project to a process."""
        project = Project(root)
        route_prints(project.services)
        return cls(project, request, plan(project, request))

    def outline(self) -> "Outline":
        """The plan as JSON data, for `follow`. It holds ids and digests, and no secret."""
        from niceeval._running.outline import outline_of

        return outline_of(self._project, self.request, [arm for arm, _ in self._arms.values()])

    @classmethod
    def follow(cls, root: Path, outline: "Outline", workers: int = 1) -> Self:
        """Loads another process's run, as one of so many workers. Refuses if the plans differ."""
        from niceeval._running.outline import departures

        if outline["version"] != __version__:
            raise UsageError(
                f"it has niceeval {__version__}, not {outline['version']}. Install the same one."
            )
        runner = cls.load(root, Request(**outline["request"]))
        runner.services.trace_prefix = outline["trace_prefix"]
        runner.services.read_secrets()
        arms = [arm for arm, _ in runner._arms.values()]
        if departure := next(departures(outline, runner._project, arms), None):
            raise UsageError(
                runner.services.redactor.text(
                    f"its plan is not the coordinator's: {departure.rstrip('.')}. A worker loads the project "
                    "anew, so it needs the same packages, files and variables, and cases that are not random."
                )
            )
        for stage in (arm.stage for arm in arms):
            if stage.judge_settings is not None:
                from niceeval._judging.settings import JudgeSettings

                share = max(JudgeSettings(**stage.judge_settings).max_concurrency // workers, 1)
                stage.judge_settings = {**stage.judge_settings, "max_concurrency": share}
        return runner

    prepare_loop = staticmethod(prepare_loop)
    """Makes a worker's event loop behave as that of `niceeval exp` does."""

    def redacted(self, attempt: SavedAttempt) -> SavedAttempt:
        """A worker's attempt, less the secrets that only this process knows."""
        redactor = self.services.redactor
        if any(map(attempt.body.__contains__, _as_in_json(redactor))):
            return freeze(attempt.record, redactor)
        return attempt

    async def run(self, job: Job) -> Finished:
        """Runs one attempt and returns it redacted. It may be called for many jobs at once."""
        arm, evals = self._arms[job.arm]
        found = evals[job.eval]
        if arm.needs_preparing and found.error is None and (unusable := await self._prepared(arm)):
            return self.not_run(job, "setup", unusable)._replace(unusable=unusable)
        if self._interrupted:
            return Finished(None)
        attempt = self._new_attempt(arm, found, job)
        if found.error:
            attempt.errors.append(found.error)
        elif self._replay is None or self._replay.attach(attempt):
            if arm.stage.sandbox:
                attempt.workspace = arm.stage.sandbox.workspace(attempt)
            self._running.add(attempt)
            try:
                await run_attempt(attempt, found)
            finally:
                self._running.remove(attempt)
        return self._finish(attempt, arm, found)

    def not_run(self, job: Job, kind: ErrorKind, message: str) -> Finished:
        """An errored attempt, for a job that could not start (`setup`) or whose worker was `lost`."""
        arm, evals = self._arms[job.arm]
        attempt = self._new_attempt(arm, evals[job.eval], job)
        attempt.note(kind, message)
        return self._finish(attempt, arm, evals[job.eval])

    def interrupt(self) -> None:
        self._interrupted = self._traces.interrupted = True
        for task in self._preparing.values():
            task.cancel()
        for attempt in self._running:
            attempt.interrupt()

    async def close(self) -> None:
        for arm, _ in self._arms.values():
            if arm.stage.sandbox:
                await arm.stage.sandbox.close()
        await self.services.close()

    def _new_attempt(self, arm: Arm, found: Eval, job: Job) -> AttemptState:
        timeout = arm.timeout or found.definition.settings.timeout or self._project.config.timeout
        return AttemptState(arm.stage, found.id, job.attempt, found.source, found.definition.scored, timeout)

    def _finish(self, attempt: AttemptState, arm: Arm, found: Eval) -> Finished:
        try:
            if (
                attempt.interrupted
                and not attempt.events
                and all(t["status"] == "cancelled" for t in attempt.turns)
            ):
                return Finished(None)
            return Finished(
                freeze(build_record(attempt, arm, found), attempt.redactor), why_unusable(attempt)
            )
        finally:
            release(attempt)

    async def _prepared(self, arm: Arm) -> str | None:
        """Why the arm cannot run. All of its first jobs wait for one preparation."""
        if self._replay or self._interrupted:
            return None
        if arm.id not in self._preparing:
            self._preparing[arm.id] = asyncio.create_task(self._prepare(arm))
        task = self._preparing[arm.id]
        if not task.done():
            await asyncio.wait([task])
        return None if task.cancelled() else task.result()

    async def _prepare(self, arm: Arm) -> str | None:
        stage = arm.stage
        try:
            if stage.agent.preflight:
                await call_hook(stage.agent.preflight, stage.model)
            # The config's fallback is prepared only if some eval turns out to use it.
            if stage.sandbox and (stage.agent.needs_sandbox or arm.experiment.sandbox):
                await stage.sandbox.prepare()
        except SetupError as error:
            return str(error)
        except (Exception, SystemExit) as error:
            return self._project.files.located(error)
        return None


@functools.lru_cache(maxsize=1)
def _as_in_json(redactor: Redactor) -> set[bytes]:
    """Known values only: the worker has dealt with whatever is merely shaped like a credential."""
    return {
        json.dumps(value, ensure_ascii=escaped)[1:-1].encode(errors="replace")
        for value in redactor.values
        for escaped in (True, False)
    }
