"""Whether a run's process is alive, by a lock that dies with it. SQLite's locks work on every system."""

import contextlib
import sqlite3
from pathlib import Path

_LOCK = "running.lock"
_TAKE = "PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE"


class RunningMark:
    def __init__(self, folder: Path) -> None:
        self._path = folder / _LOCK
        self._held = sqlite3.connect(self._path, isolation_level=None)
        # A file system without locks only loses this guard.
        with contextlib.suppress(sqlite3.Error):
            self._held.executescript(_TAKE)

    def remove(self) -> None:
        self._held.close()
        self._path.unlink(missing_ok=True)


def is_running(folder: Path) -> bool:
    """Ask only from another process: closing a handle on the file would free this one's own lock."""
    try:
        address = f"{(folder / _LOCK).resolve().as_uri()}?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=0)) as lock:
            lock.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    return False
