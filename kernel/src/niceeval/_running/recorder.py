"""Saves finished attempts, and only then tells the reporters."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from niceeval._hooks.protocols import Store
from niceeval._model.codec import SavedAttempt, encode
from niceeval._model.errors import RecordError
from niceeval._model.records import RunInfo, Span
from niceeval._reading.liveness import RunningMark
from niceeval._reading.reporting import Reporter
from niceeval._reading.run import Run, source_key, spans_key
from niceeval._reading.summary import Summary, summarise
from niceeval._reading.tally import Tally
from niceeval._reading.writing import copy_run, new_record_folder, timestamp, write_summary, writing_to
from niceeval._running.project import Project
from niceeval._running.tracing import traces_of

# A slower attempt may have been paid for, so it is saved at once, unless another has only just been.
# Whatever waits to share a commit is saved before the event loop sleeps.
_INSTANT_SECONDS = 0.005
_BATCH_SECONDS = 0.025


class Recorder:
    def __init__(
        self,
        project: Project,
        info: RunInfo,
        store: Store,
        reporters: Sequence[Reporter],
        earlier: Run | None,
    ) -> None:
        self._project, self._info = project, info
        self._reporters = list(reporters)
        if project.config.tracer:
            self._reporters.append(traces_of(project.services.trace_prefix))
        self.problems: list[str] = []
        self.on_failure: Callable[[], None] = lambda: None
        self._failed = False
        self._pending: list[SavedAttempt] = []
        self._pending_since = self._flushed_at = 0.0
        self._sources: set[str] = set()
        self.tally = Tally(info["arms"])
        self.folder: Path = new_record_folder(project.root)
        with writing_to(self.folder):
            self._writer = store.create(self.folder)
            self._mark = RunningMark(self.folder)
            if earlier:
                copy_run(earlier, self._writer, lambda row: not row.unfinished)
            for path, text in project.loader.texts.items():
                self._save_source(path, text, write=earlier is None)
        write_summary(self.folder, summarise(info, self.tally))
        self.run = Run(self.folder, store)
        self.run.tally = self.tally

    def start(self, quiet: bool) -> None:
        self.run.quiet = quiet
        self._tell("run_started")
        if self._info["resumed_from"]:
            self._report(self.run.attempts())

    def add(self, attempt: SavedAttempt) -> bool:
        """Returns whether it wrote, which is a good moment to let other tasks run."""
        now = time.perf_counter()
        if not self._pending:
            self._pending_since = now
            asyncio.get_running_loop().call_soon(self.flush)
        self._pending.append(attempt)
        if attempt.row.duration < _INSTANT_SECONDS:
            can_wait = now - self._pending_since < _BATCH_SECONDS
        else:
            can_wait = now - self._flushed_at < _INSTANT_SECONDS
        if can_wait:
            return False
        self.flush()
        return True

    def flush(self) -> None:
        batch, self._pending = self._pending, []
        if batch:
            self._flushed_at = time.perf_counter()
        if batch and self._write(lambda: self._save(batch)):
            self._report(batch)

    def _save(self, batch: list[SavedAttempt]) -> None:
        for attempt in batch:
            if attempt.row.verdict == "failed":
                self._save_helpers(attempt)
        self._writer.add(batch)

    def _save_helpers(self, attempt: SavedAttempt) -> None:
        """An assertion may stand in a file outside evals/, which is saved once it explains a failure."""
        path = (attempt.row.cause or "").partition(":")[0]
        if path not in self._sources and (self._project.root / path).is_file():
            self._save_source(path, (self._project.root / path).read_text("utf-8", "replace"))

    def _save_source(self, path: str, text: str, write: bool = True) -> None:
        self._sources.add(path)
        if write:
            self._writer.add_document(source_key(path), encode(self._project.services.redactor.text(text)))

    def add_spans(self, trace_id: str, spans: Sequence[Span]) -> None:
        services = self._project.services
        safe = traces_of(services.trace_prefix).receive(trace_id, spans, services)
        self._write(lambda: self._writer.add_document(spans_key(trace_id), encode(safe)))

    def _write(self, action: Callable[[], None]) -> bool:
        try:
            with writing_to(self.folder):
                action()
        except Exception as error:
            if not self._failed:
                self._failed = True
                remedy = "Free some disk space; what was saved before still opens."
                why = error if isinstance(error, RecordError) else self._project.files.located(error)
                self.add_problem(f"The run stopped: {why}. {remedy}")
                self.on_failure()
            return False
        return True

    def add_problem(self, message: str) -> None:
        self.problems.append(self._project.services.redactor.text(message))

    def _report(self, attempts: Iterable[SavedAttempt]) -> None:
        for attempt in attempts:
            result = self.tally.add(attempt.row)
            for reporter in self._reporters:
                try:
                    reporter.attempt_finished(attempt)
                    if result.finished:
                        reporter.eval_finished(result)
                except Exception as error:
                    self._drop(reporter, error)

    def _tell(self, method: str) -> None:
        for reporter in self._reporters:
            try:
                getattr(reporter, method)(self.run)
            except Exception as error:
                self._drop(reporter, error)

    def _drop(self, reporter: Reporter, error: Exception) -> None:
        self._reporters = [other for other in self._reporters if other is not reporter]
        why = self._project.files.located(error)
        self.add_problem(f"The reporter {type(reporter).__name__} could not write: {why}")

    def finish(self) -> Summary:
        self.flush()
        self.run.close()
        self._write(self._writer.close)
        summary = summarise(self._info, self.tally, timestamp(), self.problems)
        self._write(lambda: write_summary(self.folder, summary))
        self._mark.remove()
        summary["problems"] = list(self.problems)
        self.run.summary, self.run.finished = summary, True
        with self.run:
            self._tell("run_finished")
        return summary
