"""A run's plan as JSON data, so that a worker can plan it anew and see that it got the same."""

import json
from collections.abc import Iterable, Iterator
from typing import TypedDict

from niceeval import __version__
from niceeval._model.saveable import Json, saveable_or_note
from niceeval._model.verdict import error_line
from niceeval._running.discovery import NO_CASE, Eval
from niceeval._running.plan import Arm, Request, digest
from niceeval._running.project import Project

# `--failed` narrows the coordinator's selection, so a worker may hold more evals.
_COUNTS = ("evals", "planned", "selection", "settings")


class Outline(TypedDict):
    version: str
    request: dict[str, Json]
    trace_prefix: str
    files: dict[str, str]
    arms: dict[str, dict[str, str]]
    evals: dict[str, dict[str, str]]
    """For each arm and eval, a digest of the case."""


class _Fingerprints:
    """Digests that do not depend on where the project's folder is."""

    def __init__(self, project: Project) -> None:
        self._root = json.dumps(str(project.root))[1:-1]
        self._encode = json.JSONEncoder(sort_keys=True, check_circular=False).encode

    def _of(self, data: Json) -> str:
        return digest(self._encode(data).replace(self._root, ""))

    def arm(self, arm: Arm) -> dict[str, str]:
        info = arm.info()
        return {
            key: self._of(value) for key, value in (info | info["settings"]).items() if key not in _COUNTS
        }

    def eval(self, found: Eval) -> str:
        if found.error:
            return "broken"
        return "" if found.case is NO_CASE else self._of(saveable_or_note(found.case))


def outline_of(project: Project, request: Request, arms: list[Arm]) -> Outline:
    prints = _Fingerprints(project)
    return {
        "version": __version__,
        "request": request._asdict(),
        "trace_prefix": project.services.trace_prefix,
        "files": {path: digest(text) for path, text in project.loader.texts.items()},
        "arms": {arm.id: prints.arm(arm) for arm in arms},
        "evals": {arm.id: {found.id: prints.eval(found) for found in arm.evals} for arm in arms},
    }


def departures(outline: Outline, project: Project, arms: Iterable[Arm]) -> Iterator[str]:
    """How this process's plan falls short of the outline, likeliest cause first."""
    prints, here = _Fingerprints(project), {arm.id: arm for arm in arms}
    for id, settings in outline["arms"].items():
        if id not in here:
            yield f"it has no arm {id!r}"
            continue
        wanted, evals = outline["evals"][id], {found.id: found for found in here[id].evals}
        for found in evals.values():
            needed = (name for name in wanted if f"{name}/".startswith(f"{found.id}/"))
            if found.error and wanted.get(found.id) != "broken" and any(needed):
                yield error_line(found.error)
        own = prints.arm(here[id])
        yield from (f"{id!r} has another value for {key}" for key in settings if own[key] != settings[key])
        for name, fingerprint in wanted.items():
            if name not in evals:
                yield f"it has no eval {name!r}"
            elif prints.eval(evals[name]) != fingerprint:
                yield f"{name!r} loads" if fingerprint == "broken" else f"the case of {name!r} differs"
    for path, text in project.loader.texts.items():
        if path in outline["files"] and outline["files"][path] != digest(text):
            yield f"{path} differs"
