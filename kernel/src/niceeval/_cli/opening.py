"""Opens records for the commands that read them, running the project's code only if need be."""

from niceeval._hooks.registry import Registry, active_registry
from niceeval._hooks.specs import Kind
from niceeval._reading.run import Run, find_run
from niceeval._support.root import CONFIG, find_root


def registry_with(kind: Kind, name: str) -> Registry:
    """The installed plugins or, if none of them has this name, those and the project's own."""
    root = find_root()
    if name in active_registry().provided(kind) or not (root / CONFIG).is_file():
        return active_registry()
    from niceeval._running.project import Project

    return Project(root).registry


def open_run(name: str | None) -> Run:
    run = find_run(find_root(), name)
    registry_with("stores", run.info["store"])
    return run
