"""What a plugin needs to register itself, and the protocols of stores, tracers and executors."""

from importlib import import_module
from typing import TYPE_CHECKING

from niceeval._hooks.protocols import Executor, Finished, Job, RecordReader, RecordWriter, Store, Tracer
from niceeval._hooks.specs import Factories, hookimpl
from niceeval._model.errors import SetupError, UsageError
from niceeval._model.options import Options, validated

if TYPE_CHECKING:
    from niceeval._running.runner import AttemptRunner
    from niceeval._running.tracing import turns_awaiting_spans
else:
    _LAZY = {"AttemptRunner": "runner", "turns_awaiting_spans": "tracing"}

    def __getattr__(name):
        if name not in _LAZY:
            raise AttributeError(f"module 'niceeval.plugin' has no attribute {name!r}")
        return getattr(import_module(f"niceeval._running.{_LAZY[name]}"), name)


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
    "turns_awaiting_spans",
    "validated",
]
