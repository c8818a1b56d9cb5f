"""Finds a project's folder."""

from pathlib import Path

CONFIG = "niceeval.config.py"


def find_root(start: Path | None = None) -> Path:
    """The nearest folder, from `start` upward, with a config or with evals and experiments."""
    start = (start or Path.cwd()).resolve()
    for folder in (start, *start.parents):
        if (folder / CONFIG).is_file() or ((folder / "evals").is_dir() and (folder / "experiments").is_dir()):
            return folder
        if folder == start and (folder / ".niceeval").is_dir():
            return folder
    return start
