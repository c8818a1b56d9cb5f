"""The records on show. A page can name one of these and nothing else on the disk."""

import contextlib
import functools
import hashlib
from collections.abc import Sequence
from pathlib import Path

from niceeval.records import Run, RunInfo, Summary, open_run, record_folders

# Up to this many planned attempts, an unfinished run's figures take no noticeable time to work out.
_QUICK_FOLD = 20_000


class NotFound(Exception):
    """An address names a run, an arm or an attempt that is not there."""


class Shelf:
    """Lists and opens the records once. A server takes a `fresh` one for each request."""

    def __init__(self, root: Path, chosen: Sequence[Path] = ()) -> None:
        self.root = root
        self._chosen = sorted(set(chosen), key=lambda folder: folder.name, reverse=True)
        self._opened: dict[str, Run] = {}
        self._folded: dict[Path, tuple[str, Summary]] = {}

    def fresh(self) -> "Shelf":
        shelf = Shelf(self.root, self._chosen)
        shelf._folded = self._folded
        return shelf

    def close(self) -> None:
        while self._opened:
            self._opened.popitem()[1].close()

    @functools.cached_property
    def folders(self) -> dict[str, Path]:
        """By name, newest first."""
        named: dict[str, Path] = {}
        for folder in self._chosen or record_folders(self.root):
            name = folder.name
            # Records given by path may have been renamed alike.
            while name in named:
                name += "+"
            named[name] = folder
        return named

    def folder(self, name: str) -> Path:
        if name not in self.folders:
            raise NotFound(f"There is no run named {name}. It may have been deleted.")
        return self.folders[name]

    def open(self, name: str) -> Run:
        if name not in self._opened:
            run = self._opened[name] = open_run(str(self.folder(name)))
            run.name = name
        return self._opened[name]

    def arms(self, name: str, *, if_whole: bool = False) -> list[str]:
        """A run's arms, for offering it beside another. A damaged one has none."""
        try:
            run = self.open(name)
            if if_whole and not (run.finished and run.summary["complete"] and not shortfalls(run.info)):
                return []
            return [arm["id"] for arm in run.info["arms"]]
        except Exception:
            return []

    def summary(self, run: Run, *, patient: bool) -> Summary | None:
        """`None` if the figures would keep the page waiting, unless the caller is `patient`."""
        if run.finished:
            return run.summary
        now = stamp([run.folder])
        then, summary = self._folded.get(run.folder, (None, None))
        if then == now:
            return summary
        if not patient and sum(arm["planned"] * arm["runs"] for arm in run.info["arms"]) > _QUICK_FOLD:
            return None
        self._folded[run.folder] = now, run.summary
        return run.summary


def shortfalls(info: RunInfo) -> list[str]:
    """The ways in which a run was not asked to be the whole experiment."""
    ways = {"subset": info["subset"], "shard": info["shard"], "replay": info["replay_of"]}
    return [way for way, applies in ways.items() if applies]


def _writes(folder: Path) -> list[tuple[float, int]]:
    found = []
    # A file may go at any moment, and SQLite's readers write to the -shm file too.
    with contextlib.suppress(OSError):
        for path in sorted(folder.iterdir()):
            if not path.name.endswith("-shm"):
                status = path.stat()
                found.append((status.st_mtime, status.st_size))
    return found


def last_write(folder: Path) -> float:
    return max(_writes(folder), default=(0.0, 0))[0]


def stamp(folders: Sequence[Path]) -> str:
    """Changes whenever one of these records does."""
    return hashlib.sha256(repr([_writes(folder) for folder in folders]).encode()).hexdigest()[:16]
