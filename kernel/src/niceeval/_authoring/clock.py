"""An attempt's deadline, which stands still while the attempt only waits its turn."""

import asyncio
from collections.abc import Awaitable
from time import perf_counter
from typing import Any, TypeVar

T = TypeVar("T")
# Cancelling once lets `finally` blocks do their work. Code that swallows it gets it again.
_GRACE_SECONDS, _INSIST_SECONDS = 2, 0.02


class Clock:
    """Cancels the task that it was started in, from the deadline on."""

    __slots__ = ("_allowed", "_paused_at", "_pauses", "_task", "_timer", "began", "cancels", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = self._allowed = timeout
        self.began = perf_counter()
        self.cancels = self._pauses = 0
        self._task: asyncio.Task[Any] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def elapsed(self) -> float:
        return perf_counter() - self.began

    @property
    def remaining(self) -> float:
        return self._allowed - (self._paused_at if self._pauses else perf_counter() - self.began)

    def start(self, timers: "Timers") -> None:
        self._task = asyncio.current_task(timers.loop)
        timers.arm_soon(self)

    def stop(self) -> bool:
        """Returns whether time ran out. Code that blocks the loop cannot be cancelled, but it can be late."""
        task, self._task = self._task, None
        if self._timer:
            self._timer.cancel()
        if task and self.cancels:
            for _ in range(self.cancels):
                task.uncancel()
        return self.cancels > 0 or self.remaining < 0

    def arm(self) -> None:
        if self._task and not self.cancels:
            self._set_timer(None if self._pauses else self.remaining)

    def expire(self) -> None:
        if self._task:
            self.cancels += 1
            self._task.cancel()
            self._set_timer(_GRACE_SECONDS if self.cancels == 1 else _INSIST_SECONDS)

    def _set_timer(self, seconds: float | None) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None if seconds is None else asyncio.get_running_loop().call_later(seconds, self.expire)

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
        self.loop: asyncio.AbstractEventLoop | None = None
        self._waiting: list[Clock] = []

    def arm_soon(self, clock: Clock) -> None:
        if not self._waiting:
            self.loop = asyncio.get_running_loop()
            self.loop.call_soon(self._arm)
        self._waiting.append(clock)

    def _arm(self) -> None:
        while self._waiting:
            self._waiting.pop().arm()
