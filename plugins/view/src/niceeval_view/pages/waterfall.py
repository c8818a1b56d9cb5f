"""Spans as bars on one time axis, each under its parent."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from niceeval.records import Span


class Bar(NamedTuple):
    span: Span
    depth: int
    offset: float
    """Seconds after the first span began."""
    left: float
    width: float
    """Percentages of the whole trace."""


def waterfall(spans: Sequence[Span]) -> list[Bar]:
    begin = min(span["start"] for span in spans)
    length = max(span["start"] + span["duration"] for span in spans) - begin or 1
    ids = {span["span_id"] for span in spans}
    in_order = sorted(range(len(spans)), key=lambda position: spans[position]["start"])
    children: dict[str | None, list[int]] = defaultdict(list)
    for position in in_order:
        parent = spans[position]["parent_id"]
        children[parent if parent in ids else None].append(position)
    # After the roots come the spans that no root leads to, whose parents form a ring.
    waiting = [(position, 0) for position in reversed([*children[None], *in_order])]
    bars: dict[int, Bar] = {}
    while waiting:
        position, depth = waiting.pop()
        if position not in bars:
            span = spans[position]
            offset = span["start"] - begin
            bars[position] = Bar(span, depth, offset, 100 * offset / length, 100 * span["duration"] / length)
            waiting += [(child, depth + 1) for child in reversed(children.pop(span["span_id"], []))]
    return list(bars.values())
