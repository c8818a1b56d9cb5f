"""What readers work out from a saved attempt: its calls, its behaviour and its trace."""

import functools
from collections.abc import Iterable, Sequence

from niceeval._model.behaviour import derived_facts, summarise
from niceeval._model.calls import CallLog, ToolCall
from niceeval._model.records import AttemptRecord, Span
from niceeval._model.saveable import Json
from niceeval._reading.agent_time import agent_times


class AttemptView:
    """One saved attempt, with its calls paired."""

    def __init__(self, record: AttemptRecord) -> None:
        self.record, self.events = record, record["events"]

    @functools.cached_property
    def calls(self) -> dict[int, ToolCall]:
        """By the index of the event that made the call."""
        sessions: dict[int, CallLog] = {}
        for turn in self.record["turns"]:
            first, end = turn["events"]
            sessions.setdefault(turn["session"], CallLog()).add_turn(self.events[first:end], first)
        return {call.event: call for log in sessions.values() for call in log.calls}

    def facts(self) -> dict[str, Json]:
        """`o11y.json`: the main agent's behaviour, with who took part and who made each call."""
        turns = [turn for turn in self.record["turns"] if "opponent" not in turn]
        indexes = [index for turn in turns for index in range(*turn["events"])]
        events = [self.events[index] for index in indexes]
        calls = [self.calls[index] for index in indexes if index in self.calls]
        complete = bool(turns) and all(
            turn["tool_observability"]
            and "incomplete" not in turn
            and turn["status"] not in ("errored", "cancelled")
            for turn in turns
        )
        behaviour = summarise(events, calls, len(turns), complete).__saveable__()
        return {**behaviour, **derived_facts(events, calls, turns[0]["agent"] if turns else "")}


def trace(record: AttemptRecord, received: Iterable[Span]) -> list[Span]:
    """The runner's own phases and turns, then the spans that a tracer received."""

    def own(id: str, name: str, start: float, duration: float, failed: bool, **attributes: Json) -> Span:
        return {
            "span_id": id,
            "parent_id": None if id == "attempt" else "attempt",
            "name": name,
            "start": record["started_at"] + start,
            "duration": duration,
            "failed": failed,
            "attributes": {"niceeval.runner": True, **attributes},
        }

    spans = [own("attempt", "attempt", 0, record["duration"], record["verdict"] == "errored")]
    spans += [
        own(f"phase-{i}", phase["name"], phase["start"], phase["duration"], False)
        for i, phase in enumerate(record.get("phases", ()))
    ]
    spans += [
        own(
            turn.get("span_id", f"turn-{i}"),
            f"turn {i + 1}",
            turn["start"],
            turn["duration"],
            turn["status"] not in ("completed", "waiting"),
            turn=i,
            agent=turn["agent"],
        )
        for i, turn in enumerate(record["turns"])
    ]
    return [*spans, *sorted(received, key=lambda span: span["start"])]


def trace_document(record: AttemptRecord, received: Sequence[Span]) -> dict[str, Json]:
    """`trace.json`: every span, and the time and cost of each agent that the spans tell of."""
    spans = trace(record, received)
    return {"spans": spans, "agents": agent_times(spans) if received else []}
