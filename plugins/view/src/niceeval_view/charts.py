"""Lays figures out on a canvas. The templates draw them."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from niceeval.records import ArmSummary, format_cost
from niceeval_view.address import Address

# The plot's edges, on the canvas of 440 by 170 that the template draws.
LEFT, RIGHT, TOP, BOTTOM = 58, 424, 12, 142


class Datum(NamedTuple):
    x: float
    y: float
    series: int
    title: str
    address: Address | None = None
    interval: Sequence[float] | None = None
    whole: bool = True
    """False for part of an experiment, which is drawn hollow and left out of the line."""


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


class Chart(NamedTuple):
    title: str
    across: Axis
    up: Axis
    data: Sequence[Datum]
    joined: bool = False

    def x(self, value: float) -> float:
        return round(LEFT + self.across.share(value) * (RIGHT - LEFT), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - self.up.share(value) * (BOTTOM - TOP), 1)

    def lines(self) -> dict[int, str]:
        """Each series' points, as SVG spells them."""
        lines: dict[int, str] = {}
        for datum in self.data:
            if self.joined and datum.whole:
                lines[datum.series] = f"{lines.get(datum.series, '')} {self.x(datum.x)},{self.y(datum.y)}"
        return lines


def _axis_to(high: float, spell: Callable[[float], str]) -> Axis:
    return Axis(0, high, [(value, spell(value)) for value in (0, high / 2, high)])


RATE_AXIS = _axis_to(1, "{:.0%}".format)


def round_up(value: float) -> float:
    """The next round number, for the end of an axis."""
    if value <= 0:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(step * unit for step in (1, 2, 4, 6, 8, 10, 20) if step * unit >= value)


def cost_axis(costs: Sequence[float]) -> Axis:
    return _axis_to(round_up(max(costs)), format_cost)


def attempt_cost(arm: ArmSummary) -> float | None:
    """The agent's mean cost, over the attempts that have one."""
    usage = arm["usage"] or {}
    cost, priced = usage.get("cost_usd"), usage.get("priced")
    return cost / priced if cost is not None and priced else None
