"""Reporters. An installed plugin's resolves here too, as `JUnit` does."""

from typing import TYPE_CHECKING

from niceeval._hooks.registry import public_attribute
from niceeval._reading.reporting import Reporter

if TYPE_CHECKING:
    from niceeval._builtin.reporters.console import Console
    from niceeval._builtin.reporters.github import GitHub
else:

    def __getattr__(name):
        return public_attribute("reporters", name, name.lower())


__all__ = ["Console", "GitHub", "Reporter"]
