"""The built-in reporters."""

from niceeval._builtin.reporters.console import Console
from niceeval._hooks.specs import Factories, hookimpl
from niceeval._reading.reporting import Reporter


def _github() -> Reporter:
    from niceeval._builtin.reporters.github import GitHub

    return GitHub()


@hookimpl
def niceeval_reporters() -> Factories:
    return {"console": Console, "github": _github}
