"""What a plugin needs to register itself, and the protocols of stores, tracers and executors."""

from typing import TYPE_CHECKING

from niceeval._hooks.protocols import Executor, Finished, Job, RecordReader, RecordWriter, Store, Tracer
from niceeval._hooks.specs import Factories, hookimpl
from niceeval._model.errors import SetupError, UsageError
from niceeval._model.options import Options, validated

if TYPE_CHECKING:
    from niceeval._running.runner import AttemptRunner
else:

    def __getattr__(name):
        if name != "AttemptRunner":
            raise AttributeError(f"module 'niceeval.plugin' has no attribute {name!r}")
        from niceeval._running.runner import AttemptRunner

        return AttemptRunner


__all__ = [
    "AttemptRunner",
    "Executor",
    "Factories",
    "Finished",
    "Job",
    "Options",
    "RecordReader",
    "RecordWriter",
    "SetupError",
    "Store",
    "Tracer",
    "UsageError",
    "hookimpl",
    "validated",
]
