"""Stops starting attempts once the money is spent."""

import asyncio

from niceeval._model.records import AttemptRecord
from niceeval._reading.figures import format_cost


class Budget:
    """Counts agents, opponents and judges alike.

    Each attempt in flight is expected to cost as much as the mean so far, and the first runs
    alone, so a run overshoots by about one attempt whatever its concurrency.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.spent = 0.0
        self.unpriced: str | None = None
        """Whose cost was unknown. That stops the run: an unknown price is not a free one."""
        self.turned_away = False
        self._priced = self._in_flight = 0
        self._changed = asyncio.Condition()

    @property
    def _exhausted(self) -> bool:
        return self.unpriced is not None or self.spent >= self.limit - 1e-9

    def _has_room(self) -> bool:
        if not self._in_flight or self._exhausted:
            return True
        return (
            self._priced > 0 and self.spent + self._in_flight * self.spent / self._priced < self.limit - 1e-9
        )

    async def admit(self) -> bool:
        async with self._changed:
            await self._changed.wait_for(self._has_room)
            if self._exhausted:
                self.turned_away = True
                return False
            self._in_flight += 1
            return True

    async def settle(self, record: AttemptRecord | None) -> None:
        async with self._changed:
            self._in_flight -= 1
            if record:
                self._charge(record)
            self._changed.notify_all()

    def _charge(self, record: AttemptRecord) -> None:
        # An opponent that reports no usage is a script. The agent under test gets no such benefit.
        bills = [
            (f"the agent {turn['agent']!r}", turn["usage"])
            for turn in record["turns"]
            if turn["usage"] or ("opponent" not in turn and turn["status"] not in ("errored", "cancelled"))
        ]
        if record["judge_usage"]:
            bills.append(("the judge", record["judge_usage"]))
        for payee, usage in bills:
            if usage is None or usage["cost_usd"] is None:
                self.unpriced = payee
            else:
                self.spent += usage["cost_usd"]
        self._priced += bool(bills)

    def problem(self) -> str | None:
        if self.unpriced:
            return (
                f"The budget cannot be kept: the cost of {self.unpriced} is unknown. "
                "Report usage from the agent, and price its model with define_config(pricing=...)."
            )
        if self.turned_away:
            return f"The budget of {format_cost(self.limit)} is spent ({format_cost(self.spent)})."
        return None
