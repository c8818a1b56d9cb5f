"""An attempt's deadline, which stands still while the attempt only waits its turn."""

import math
import time
from collections.abc import Awaitable
from typing import TypeVar

import anyio

T = TypeVar("T")


class Clock:
    __slots__ = ("_left", "_pauses", "began", "scope", "timeout")

    def __init__(self, timeout: float) -> None:
        self.timeout = self._left = timeout
        self.began = time.perf_counter()
        self._pauses = 0
        self.scope = anyio.CancelScope(deadline=anyio.current_time() + timeout)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self.began

    @property
    def remaining(self) -> float:
        return self._left if self._pauses else self.scope.deadline - anyio.current_time()

    async def paused(self, work: Awaitable[T]) -> T:
        if not self._pauses:
            self._left = self.remaining
            self.scope.deadline = math.inf
        self._pauses += 1
        try:
            return await work
        finally:
            self._pauses -= 1
            if not self._pauses:
                self.scope.deadline = anyio.current_time() + self._left
