"""Calls a user's function, whether it is sync or async."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import anyio


def is_async(fn: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(fn) or inspect.iscoroutinefunction(type(fn).__call__)


@functools.cache
def _no_limit() -> "anyio.CapacityLimiter":
    return anyio.CapacityLimiter(math.inf)


async def call_in_thread(fn: Callable[..., Any], *args: object) -> Any:
    """The thread is abandoned on cancellation, so a function that never returns still times out."""
    from anyio import to_thread

    result = await to_thread.run_sync(fn, *args, abandon_on_cancel=True, limiter=_no_limit())
    return await result if inspect.isawaitable(result) else result


def takes_arguments(fn: Callable[..., Any]) -> int:
    """How many positional arguments a callback asks for, so that it can leave out those it ignores."""
    parameters = inspect.signature(fn).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


async def call_hook(fn: Callable[..., Any], argument: object) -> None:
    """Calls a setup or teardown function, which may take the argument or leave it out."""
    args = (argument,)[: takes_arguments(fn)]
    await (fn(*args) if is_async(fn) else call_in_thread(fn, *args))
