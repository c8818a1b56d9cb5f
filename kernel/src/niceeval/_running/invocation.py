"""One `niceeval exp`: plan, run, save and report."""

import asyncio
import contextlib
import gc
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import anyio

from niceeval import __version__
from niceeval._hooks.protocols import Executor, Store, Tracer
from niceeval._hooks.specs import Kind
from niceeval._model.errors import UsageError
from niceeval._model.records import FAILED_SUBSET, FORMAT_VERSION, RunInfo
from niceeval._reading.reporting import Reporter
from niceeval._reading.run import Run, find_run
from niceeval._reading.summary import is_green
from niceeval._reading.text import printable
from niceeval._reading.writing import timestamp
from niceeval._running.earlier import finished_in, keep_only_failed, run_to_resume
from niceeval._running.loop import new_loop, prepare_loop
from niceeval._running.plan import Request, digest, plan
from niceeval._running.project import Project
from niceeval._running.recorder import Recorder
from niceeval._running.runner import AttemptRunner
from niceeval._running.scheduler import Done, Scheduler
from niceeval._support.root import CONFIG


class Invocation:
    """Whatever can be refused is refused here, before a record is made or an agent is paid."""

    def __init__(
        self,
        project: Project,
        request: Request,
        *,
        resume: bool = False,
        failed: bool = False,
        reporters: Sequence[object] = (),
    ) -> None:
        self.project, config = project, project.config
        self._reporters: list[Reporter] = [project.registry.create("reporters", spec) for spec in reporters]
        with project.blaming(CONFIG):
            self._reporters += [self._create("reporters", spec, "run_finished") for spec in config.reporters]
            self._store: Store = self._create("stores", config.store, "create")
            self._executor: Executor = self._create("executors", config.executor, "start")
            self._tracer: Tracer | None = config.tracer and self._create("tracers", config.tracer, "start")
        replayed = find_run(project.root, request.replay) if request.replay else None
        if replayed:
            request = _as_recorded(request, replayed)
        self.arms = plan(project, request)
        project.services.read_secrets()
        subset = FAILED_SUBSET if failed else _describe_subset(request)
        if failed:
            self.arms = keep_only_failed(project.root, request, self.arms)
        self._resumed = run_to_resume(project.root, request, self.arms, subset) if resume else None
        self._runner = AttemptRunner(project, request, self.arms)
        self.info = self._describe(request, subset, replayed)
        self.done: Done = finished_in(self._resumed, self.arms, self.info) if self._resumed else {}
        self._interrupted = False

    def _create(self, kind: Kind, spec: object, method: str) -> Any:
        made = self.project.registry.create(kind, spec)
        if isinstance(made, type):
            raise UsageError(f"{made.__name__} is a class. Write {made.__name__}(), with the parentheses.")
        if not hasattr(made, method):
            raise UsageError(f"{type(made).__name__} cannot be among the {kind}: it has no method {method}.")
        return made

    def _describe(self, request: Request, subset: str | None, replayed: Run | None) -> RunInfo:
        return {
            "format_version": FORMAT_VERSION,
            "niceeval_version": __version__,
            "store": self._store.name,
            "started_at": timestamp(),
            "arms": [arm.info() for arm in self.arms],
            "files": {path: digest(text) for path, text in self.project.loader.texts.items()},
            "strict": request.strict,
            "subset": subset,
            "shard": list(request.shard) if request.shard else None,
            "replay_of": replayed.name if replayed else None,
            "resumed_from": self._resumed.name if self._resumed else None,
        }

    def run(self, quiet: bool = False) -> int:
        """Returns the exit status."""
        # What is loaded by now lives to the end, so the collector need not look at it again.
        gc.freeze()
        gc.set_threshold(20_000, 20, 20)
        gc.enable()
        return anyio.run(self._run, quiet, backend_options={"loop_factory": new_loop})

    async def _run(self, quiet: bool) -> int:
        loop = asyncio.get_running_loop()
        prepare_loop(loop)
        recorder: Recorder | None = None
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._runner.close)
            await self._executor.start(self._runner)
            stack.push_async_callback(self._executor.stop)
            if self._tracer:
                prefix = self.project.services.trace_prefix
                await self._tracer.start(
                    prefix, lambda *spans: recorder.add_spans(*spans) if recorder else None
                )
                stack.push_async_callback(self._tracer.stop)
            recorder = Recorder(self.project, self.info, self._store, self._reporters, self._resumed)
            scheduler = Scheduler(self.project, self._runner, self._executor, recorder, self.done)
            recorder.on_failure = scheduler.stop
            with self._catching_interrupts(lambda: loop.call_soon_threadsafe(scheduler.stop)):
                recorder.start(quiet)
                await scheduler.run(self.arms)
                try:
                    await stack.aclose()
                except Exception as error:
                    recorder.add_problem(f"Clean-up failed: {self.project.files.located(error)}")
        for problem in filter(None, (budget.problem() for budget in scheduler.budgets)):
            recorder.add_problem(problem)
        if self._interrupted:
            recorder.add_problem("Interrupted.")
        summary = recorder.finish()
        for problem in recorder.problems:
            print(printable(problem), file=sys.stderr)
        if self._interrupted:
            return 130
        if any(budget.unpriced for budget in scheduler.budgets):
            return 2
        return 0 if is_green(summary) and not recorder.problems else 1

    @contextlib.contextmanager
    def _catching_interrupts(self, stop: Callable[[], object]) -> Iterator[None]:
        """The first signal winds the run down; a second one ends it at once."""

        def restore() -> None:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

        def interrupt(*_: object) -> None:
            self._interrupted = True
            restore()
            stop()

        signal.signal(signal.SIGINT, interrupt)
        signal.signal(signal.SIGTERM, interrupt)
        try:
            yield
        finally:
            restore()


def _as_recorded(request: Request, replayed: Run) -> Request:
    """A replay repeats as many attempts as were recorded, unless a flag says otherwise."""
    arms = replayed.info["arms"]
    runs = {arm["runs"] for arm in arms}
    return request._replace(
        replay=str(replayed.folder),
        runs=request.runs or (runs.pop() if len(runs) == 1 else None),
        early_exit=request.early_exit or all(arm["early_exit"] for arm in arms),
    )


def _describe_subset(request: Request) -> str | None:
    filters = [*request.evals, *(f"--tag {tag}" for tag in request.tags)]
    return f"only {' '.join(filters)}" if filters else None
