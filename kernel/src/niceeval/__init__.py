"""Evaluate AI agents with plain async functions, and gate CI on the result."""

from importlib import import_module
from typing import TYPE_CHECKING

__version__ = "0.1.0"

if TYPE_CHECKING:
    from niceeval._authoring.context import EvalContext
    from niceeval._authoring.definitions import (
        define_config,
        define_eval,
        define_experiment,
        define_score_eval,
    )
    from niceeval._authoring.handles import Handle
    from niceeval._authoring.scope import Scope
    from niceeval._authoring.sessions import Session, Turn
    from niceeval._datasets import load_cases
    from niceeval._judging.definition import define_judge
    from niceeval._model.errors import NiceEvalError
else:
    # Every command imports this module first, and most need few of its names.
    _HOMES = {
        "EvalContext": "_authoring.context",
        "Handle": "_authoring.handles",
        "NiceEvalError": "_model.errors",
        "Scope": "_authoring.scope",
        "Session": "_authoring.sessions",
        "Turn": "_authoring.sessions",
        "define_config": "_authoring.definitions",
        "define_eval": "_authoring.definitions",
        "define_experiment": "_authoring.definitions",
        "define_judge": "_judging.definition",
        "define_score_eval": "_authoring.definitions",
        "load_cases": "_datasets",
    }

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'niceeval' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"niceeval.{_HOMES[name]}"), name)
        return value

    def __dir__():
        return __all__


__all__ = [
    "EvalContext",
    "Handle",
    "NiceEvalError",
    "Scope",
    "Session",
    "Turn",
    "define_config",
    "define_eval",
    "define_experiment",
    "define_judge",
    "define_score_eval",
    "load_cases",
]
