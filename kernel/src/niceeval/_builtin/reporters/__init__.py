"""The built-in reporters."""

from niceeval._builtin.reporters.console import Console
from niceeval._hooks.specs import Factories, hookimpl


@hookimpl
def niceeval_reporters() -> Factories:
    return {"console": Console}
