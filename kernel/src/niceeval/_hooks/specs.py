"""The hooks. Each is synchronous and returns `{name: factory}`."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias

import pluggy

hookimpl = pluggy.HookimplMarker("niceeval")
_hookspec = pluggy.HookspecMarker("niceeval")

Factories: TypeAlias = Mapping[str, Callable[..., Any]]
Kind: TypeAlias = Literal[
    "agents",
    "sandboxes",
    "matchers",
    "judges",
    "recipes",
    "reporters",
    "stores",
    "tracers",
    "executors",
    "commands",
]


@_hookspec
def niceeval_agents() -> Factories:  # type: ignore[empty-body]
    """Factories of `Agent`."""


@_hookspec
def niceeval_sandboxes() -> Factories:  # type: ignore[empty-body]
    """Factories of sandbox backends. `"x"` also resolves as `niceeval.sandbox.x_sandbox`."""


@_hookspec
def niceeval_matchers() -> Factories:  # type: ignore[empty-body]
    """Factories of `Match`. Each resolves as `niceeval.expect.<name>`."""


@_hookspec
def niceeval_judges() -> Factories:  # type: ignore[empty-body]
    """Factories of judge providers, by the part of `judge={"model": ...}` before the slash."""


@_hookspec
def niceeval_recipes() -> Factories:  # type: ignore[empty-body]
    """Factories of ready judge calls. Each resolves as `t.judge.<name>`."""


@_hookspec
def niceeval_reporters() -> Factories:  # type: ignore[empty-body]
    """Factories of `Reporter`. Each also resolves, in any letter case, from `niceeval.reporters`."""


@_hookspec
def niceeval_stores() -> Factories:  # type: ignore[empty-body]
    """Factories of `Store`."""


@_hookspec
def niceeval_tracers() -> Factories:  # type: ignore[empty-body]
    """Factories of `Tracer`."""


@_hookspec
def niceeval_executors() -> Factories:  # type: ignore[empty-body]
    """Factories of `Executor`."""


@_hookspec
def niceeval_commands() -> Factories:  # type: ignore[empty-body]
    """Factories of `click.Command`. Each becomes `niceeval <name>`."""
