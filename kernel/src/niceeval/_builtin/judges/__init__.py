"""The built-in judge providers."""

from niceeval._hooks.specs import Factories, hookimpl


@hookimpl
def niceeval_judges() -> Factories:
    return {}
