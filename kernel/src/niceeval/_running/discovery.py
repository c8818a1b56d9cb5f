"""Finds a project's evals and fans out their cases."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from niceeval._authoring.definitions import EvalDefinition, EvalSettings, defined
from niceeval._model.errors import UsageError, suggest
from niceeval._model.records import ErrorRecord
from niceeval._running.project import Project

NO_CASE: Any = object()


class Eval(NamedTuple):
    """One eval or, with `error`, a file that failed to import."""

    id: str
    definition: EvalDefinition
    case: Any
    source: str
    error: ErrorRecord | None = None


class EvalId(str):
    """What an experiment's `evals=` predicate gets: the id, with the eval's settings as attributes."""

    id: str
    description: str | None
    tags: list[str]
    metadata: dict[str, Any]

    def __new__(cls, found: Eval) -> Self:
        self, settings = super().__new__(cls, found.id), found.definition.settings
        self.id, self.description = found.id, settings.description
        self.tags, self.metadata = settings.tags, settings.metadata
        return self


class Discovery:
    """Loads each eval file at most once, and only when it is wanted."""

    def __init__(self, project: Project) -> None:
        self._project = project
        stems = project.loader.files("evals", ".py")
        self.file_ids = sorted(stem.removesuffix(".eval") for stem in stems if stem.endswith(".eval"))
        for stem in stems:
            near_miss = not stem.endswith(".eval") and re.search(r"(?i)[._-](evals?|tests?)$", stem)
            if near_miss and b"@define_" in (project.root / "evals" / f"{stem}.py").read_bytes():
                raise UsageError(
                    f"evals/{stem}.py holds evals that would never run. End its name in .eval.py."
                )
        self._loaded: dict[str, list[Eval]] = {}
        self._taken: dict[str, str] = {}

    def evals(self, file_ids: Iterable[str]) -> list[Eval]:
        found = []
        for file_id in file_ids:
            if file_id not in self._loaded:
                self._loaded[file_id] = self._load(file_id)
            found += self._loaded[file_id]
        return found

    def _load(self, file_id: str) -> list[Eval]:
        path = f"evals/{file_id}.eval.py"
        name = f"evals.{file_id.replace('.', '_').replace('/', '.')}_eval"
        made: list[EvalDefinition] = []
        token = defined.set(made)
        try:
            module = self._project.loader.load(path, name)
            named = {id(v): (k, v) for k, v in vars(module).items() if type(v) is EvalDefinition}
            # One that lost its name to a later one still counts, and so shows as a duplicate.
            unnamed = [(d.fn.__name__, d) for d in made if id(d) not in named and d.fn.__module__ == name]
            found = [
                each for pair in [*unnamed, *named.values()] for each in self._fan_out(file_id, path, *pair)
            ]
        except _BadIds as error:
            raise UsageError(str(error)) from None
        except (Exception, SystemExit) as error:
            failure = self._project.files.describe(error, "exception", f"{path}:1")
            failure["message"] = f"{path} failed to import: {failure['message']}"
            return [
                Eval(file_id, EvalDefinition(_never, EvalSettings(), False), NO_CASE, f"{path}:1", failure)
            ]
        finally:
            defined.reset(token)
        if not found:
            raise UsageError(f"{path}:1: it yields no eval. Put @define_eval above `async def test(t):`.")
        return found

    def _fan_out(self, file_id: str, path: str, name: str, definition: EvalDefinition) -> Iterator[Eval]:
        id = file_id if name == "test" else f"{file_id}/{name}"
        code = getattr(definition.fn, "__code__", None)
        here = code is not None and self._project.files[code.co_filename] == path
        source = f"{path}:{code.co_firstlineno if code and here else 1}"
        settings = definition.settings
        if "cases" not in settings.model_fields_set:
            self._claim(id, source, "Give one of the functions another name.")
            yield Eval(id, definition, NO_CASE, source)
            return
        cases = settings.cases
        if isinstance(cases, str | bytes | Mapping) or not isinstance(cases, Iterable):
            raise _BadIds(f"{source}: cases= takes a list of rows. For a file, write cases=load_cases(path).")
        origin = getattr(cases, "origin", lambda index: f"{source} (case {index})")
        redactor = self._project.services.redactor
        first: dict[str, int] = {}
        for index, case in enumerate(cases):
            try:
                key = f"{index:04}" if settings.key is None else redactor.text(_key_of(case, settings.key))
            except _BadIds as error:
                raise _BadIds(f"{origin(index)}: {error}") from None
            if first.setdefault(key, index) != index:
                raise _BadIds(
                    f"{origin(index)}: duplicate id '{id}/{key}': {origin(first[key])} has the same key. "
                    "Make the keys unique, or choose another key=."
                )
            case_id = f"{id}/{key}"
            self._claim(case_id, source, "Rename one of them.")
            yield Eval(case_id, definition, case, source)
        if not first:
            raise _BadIds(
                f"{source}: cases= is empty, so this yields no eval. Give it a row, or remove the eval."
            )

    def _claim(self, id: str, source: str, remedy: str) -> None:
        if id in self._taken:
            raise _BadIds(f"{source}: duplicate id {id!r}, which {self._taken[id]} has too. {remedy}")
        self._taken[id] = source


class _BadIds(Exception):
    """Stops the run, unlike an import error: which evals there are is in doubt."""


def _key_of(case: Any, key: Any) -> str:
    if not isinstance(key, str):
        value = key(case)
    else:
        try:
            value = case[key] if isinstance(case, Mapping) else getattr(case, key)
        except (KeyError, AttributeError):
            columns = map(str, case if isinstance(case, Mapping) else getattr(case, "__dict__", ()))
            raise _BadIds(f"key={key!r} names no column of this case. {suggest(key, columns)}") from None
    text = "" if value is None else str(value).strip()
    if not text:
        raise _BadIds("this case's key is empty. Fill it in, or choose another key=.")
    return text if text.isprintable() else text.encode(errors="backslashreplace").decode()


async def _never() -> None:
    """Stands in for the function of a file that failed to import."""
