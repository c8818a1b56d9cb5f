"""A saved run, whatever its store, finished or not."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from niceeval._hooks.protocols import EVERYTHING, RecordReader, Searchable, Store, Where
from niceeval._hooks.registry import active_registry
from niceeval._model.codec import SavedAttempt, decode
from niceeval._model.errors import RecordError, UsageError, suggest
from niceeval._model.records import FORMAT_VERSION, AttemptRecord, AttemptRow, Span
from niceeval._reading.searching import RowSearch
from niceeval._reading.summary import Summary, summarise
from niceeval._reading.tally import EvalTally, Tally

RECORDS = ".niceeval"
SUMMARY = "summary.json"


def source_key(path: str) -> str:
    return f"source:{path}"


def spans_key(trace_id: str) -> str:
    return f"spans:{trace_id}"


class Run:
    """Reads one record. It never runs a match or a judge. Close it, or use it in a `with`."""

    quiet = False
    """Whether reporters were asked to say little."""

    def __init__(self, folder: Path, store: Store | None = None) -> None:
        self.folder, self.name = folder, folder.name
        self._store = store
        self._sources: dict[str, str] = {}
        try:
            self._saved: Summary = json.loads((folder / SUMMARY).read_bytes())
            if (version := self._saved["format_version"]) > FORMAT_VERSION:
                raise RecordError(f"{folder} has record format {version}. Upgrade niceeval to open it.")
            self.info = self._saved["run"]
            self.finished = self._saved["finished_at"] is not None
            """False for a run that is still going, or was killed."""
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise RecordError(
                f"{folder / SUMMARY} is damaged ({error!r}). Restore it, or choose another run."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.__dict__.pop("index", None)
        if reader := self.__dict__.pop("reader", None):
            reader.close()

    @property
    def root(self) -> Path:
        """The project's folder, for a record that is where it was made."""
        return self.folder.parent.parent

    @functools.cached_property
    def reader(self) -> RecordReader:
        store: Store = self._store or active_registry().create("stores", self.info["store"])
        return store.open(self.folder)

    @functools.cached_property
    def index(self) -> Searchable:
        """Pages, filters and groups the evals without a tally of them all."""
        return self.reader if isinstance(self.reader, Searchable) else RowSearch(self.reader)

    @functools.cached_property
    def tally(self) -> Tally:
        return Tally(self.info["arms"], self.rows())

    @functools.cached_property
    def summary(self) -> Summary:
        """The saved figures or, for a run that did not finish, those of what it has saved."""
        return self._saved if self.finished else summarise(self.info, self.tally)

    def rows(self, where: Where = EVERYTHING) -> Iterator[AttemptRow]:
        return self.reader.rows(where)

    def attempts(self, where: Where = EVERYTHING) -> Iterator[SavedAttempt]:
        return self.reader.attempts(where)

    def attempt(self, experiment: str, eval: str, attempt: int) -> AttemptRecord | None:
        return next((saved.record for saved in self.attempts(Where(experiment, eval, attempt))), None)

    def telling_attempt(self, result: EvalTally) -> AttemptRecord | None:
        """The attempt that explains an eval's result, unless it simply passed."""
        return self.attempt(result.arm["id"], result.id, result.telling) if result.weight else None

    def source(self, path: str) -> str | None:
        """A project file as it was during the run."""
        if path not in self._sources:
            for body in self.reader.documents(source_key(path)):
                self._sources[path] = decode(body)
        return self._sources.get(path)

    def source_line(self, source: str) -> str | None:
        """The line that a `path:line` names."""
        path, _, number = source.rpartition(":")
        lines = (self.source(path) or "").split("\n")
        return (
            lines[int(number) - 1].strip() if number.isdecimal() and 0 < int(number) <= len(lines) else None
        )

    def spans(self, record: AttemptRecord) -> list[Span]:
        """What a tracer received for this attempt."""
        return read_spans(self.reader, record)


def read_spans(reader: RecordReader, record: AttemptRecord) -> list[Span]:
    bodies = reader.documents(spans_key(record["trace_id"])) if "trace_id" in record else []
    # An exporter that retries sends a span twice.
    return list({span["span_id"]: span for body in bodies for span in decode(body)}.values())


def record_folders(root: Path) -> list[Path]:
    """A project's records, newest first."""
    return sorted((path.parent for path in (root / RECORDS).glob(f"*/{SUMMARY}")), reverse=True)


def readable_runs(root: Path) -> Iterator[Run]:
    """Newest first, passing over damaged ones."""
    for folder in record_folders(root):
        try:
            yield Run(folder)
        except RecordError:
            continue


def find_run(root: Path, name: str | None = None) -> Run:
    """Opens a record by name, prefix or path; by default the latest."""
    if name and name != "latest":
        path = Path(name).resolve()
        for folder in (path, path.parent) if path.is_file() else (path,):
            if (folder / SUMMARY).is_file():
                return Run(folder)
    folders = record_folders(root)
    if not folders:
        raise UsageError(
            f"there is no record under {root / RECORDS}. Make one with `niceeval exp EXPERIMENT`."
        )
    if not name or name == "latest":
        return Run(folders[0])
    found = [f for f in folders if f.name == name] or [f for f in folders if f.name.startswith(name)]
    if len(found) == 1:
        return Run(found[0])
    if found:
        names = ", ".join(folder.name for folder in found[:5])
        raise UsageError(
            f"{len(found)} records start with {name!r}, among them {names}. Give more of the name."
        )
    raise UsageError(
        f"no record is named {name!r}. {suggest(name, (folder.name for folder in folders[:20]))}"
    )
