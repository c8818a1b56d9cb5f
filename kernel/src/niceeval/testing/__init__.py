"""A scripted agent for testing evals, and a conformance suite for each kind of plugin.

The suites need pytest.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

from niceeval.testing.evals import run_eval, scripted_agent

if TYPE_CHECKING:
    from niceeval.testing.agent import AgentConformance
    from niceeval.testing.judge import JudgeConformance
    from niceeval.testing.reporter import ReporterConformance
    from niceeval.testing.sandbox import SandboxConformance
    from niceeval.testing.store import StoreConformance
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'niceeval.testing' has no attribute {name!r}")
        import pytest

        module = f"{__name__}.{name.removesuffix('Conformance').lower()}"
        if module not in sys.modules:
            pytest.register_assert_rewrite(module)
        globals()[name] = suite = getattr(import_module(module), name)
        return suite


__all__ = [
    "AgentConformance",
    "JudgeConformance",
    "ReporterConformance",
    "SandboxConformance",
    "StoreConformance",
    "run_eval",
    "scripted_agent",
]
