"""An attempt's deadline, which stands still while the attempt only waits its turn."""

import asyncio
import math
from collections.abc import Awaitable
from time import monotonic, perf_counter
from typing import TypeVar

import anyio

T = TypeVar("T")


class Clock:
    __slots__ = ("_allowed", "_paused_at", "_pauses", "began", "scope", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = self._allowed = timeout
        self.began = perf_counter()
        self._pauses = 0
        self.scope = anyio.CancelScope()

    @property
    def elapsed(self) -> float:
        return perf_counter() - self.began

    @property
    def remaining(self) -> float:
        return self._allowed - (self._paused_at if self._pauses else perf_counter() - self.began)

    def arm(self) -> None:
        self.scope.deadline = math.inf if self._pauses else monotonic() + self.remaining

    async def paused(self, work: Awaitable[T]) -> T:
        if not self._pauses:
            self._paused_at = self.elapsed
        self._pauses += 1
        self.arm()
        try:
            return await work
        finally:
            self._pauses -= 1
            if not self._pauses:
                self._allowed += self.elapsed - self._paused_at
                self.arm()


class Timers:
    """Sets deadlines when the event loop next turns.

    None could fire any sooner, and an attempt that is over by then is spared the cost of a timer.
    """

    def __init__(self) -> None:
        self.waiting: set[Clock] = set()
        self._scheduled = False

    def arm_soon(self, clock: Clock) -> None:
        self.waiting.add(clock)
        if not self._scheduled:
            self._scheduled = True
            asyncio.get_running_loop().call_soon(self._arm)

    def _arm(self) -> None:
        self._scheduled = False
        while self.waiting:
            self.waiting.pop().arm()
