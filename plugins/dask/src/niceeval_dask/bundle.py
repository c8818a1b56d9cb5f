"""The project's files, as a joined cluster gets them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pathspec import GitIgnoreSpec

from niceeval.plugin import UsageError

MAX_BYTES = 256 * 2**20
_NEVER = frozenset(
    ".niceeval .git .hg .svn __pycache__ node_modules .mypy_cache .pytest_cache .ruff_cache .tox".split()
)

File = tuple[bytes, int, bytes]
"""Its path in the project, its permissions and its content."""


def _private(path: Path, root: Path) -> bool:
    """Whether no pattern can have it sent. A link is judged by what it leads to as well."""
    target = path.resolve()
    parts = target.parts[len(Path(os.path.commonpath([target, root])).parts) :]
    if any(name in _NEVER or name.startswith(".env") for name in (path.name, *parts)):
        return True
    return path.is_dir() and any((path / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))


def _ignores(folder: Path) -> GitIgnoreSpec:
    own = folder / ".gitignore"
    return GitIgnoreSpec.from_lines(
        own.read_text("utf-8-sig", "replace").splitlines() if own.is_file() else ()
    )


def _walk(folder: Path, root: Path, specs: list[tuple[Path, GitIgnoreSpec]]) -> Iterator[Path]:
    """`specs` has an entry for each folder above, the nearest first, after that of `exclude`."""
    specs = [specs[0], (folder, _ignores(folder)), *specs[1:]]
    for path in sorted(folder.iterdir()):
        is_folder = path.is_dir()
        if not (is_folder or path.is_file()) or _private(path, root):
            continue
        verdicts = (
            spec.check_file(path.relative_to(base).as_posix() + "/" * is_folder).include
            for base, spec in specs
        )
        if next((ignored for ignored in verdicts if ignored is not None), False):
            continue
        if not is_folder:
            yield path
        elif not any(base.resolve().is_relative_to(path.resolve()) for base, _ in specs):
            yield from _walk(path, root, specs)


def bundle(root: Path, exclude: Sequence[str]) -> list[File]:
    try:
        stats = {path: path.stat() for path in _walk(root, root, [(root, GitIgnoreSpec.from_lines(exclude))])}
        if sum(stat.st_size for stat in stats.values()) > MAX_BYTES:
            largest = max(stats, key=lambda path: stats[path].st_size).relative_to(root)
            raise UsageError(
                f"the project is over the {MAX_BYTES >> 20} MiB that can be sent to workers, and {largest} "
                "is its largest file. Leave out what they do not need with dask_executor(exclude=[...])."
            )
        return [
            (os.fsencode(path.relative_to(root).as_posix()), stat.st_mode & 0o777, path.read_bytes())
            for path, stat in stats.items()
        ]
    except (OSError, ValueError) as error:
        raise UsageError(
            f"the project cannot be sent to workers: {error}. Check .gitignore and exclude=."
        ) from None


def unbundle(files: Sequence[File], root: Path) -> None:
    for name, mode, content in files:
        path = root / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        path.chmod(mode)
