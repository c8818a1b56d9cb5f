"""The events in a scope, and how far they can be trusted to be all of them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from niceeval._authoring.logs import Part, TurnLog, promise_gap
from niceeval._matching.evaluate import evaluate
from niceeval._model.behaviour import appearances, author
from niceeval._model.calls import ToolCall
from niceeval._model.events import EventData
from niceeval._model.match import MATCHED, Match, Result


class Evidence:
    """A live view: each method reads the sessions as they are now."""

    __slots__ = ("agent", "everyone", "parts")

    def __init__(self, parts: Sequence[Part], everyone: Sequence[Part], agent: str | None = None) -> None:
        self.parts, self.everyone, self.agent = parts, everyone, agent

    def turns(self) -> list[TurnLog]:
        return [turn for part in self.parts for turn in part.turns]

    def events(self) -> Iterator[tuple[int, EventData]]:
        """Each event with its index in the attempt."""
        for turn in self.turns():
            numbered = enumerate(turn.events, turn.record["events"][0])
            if self.agent is None:
                yield from numbered
            else:
                main = turn.agent.name
                yield from (pair for pair in numbered if self.agent == (author(pair[1]) or main))

    def calls(self, subagent: bool | None = False) -> list[ToolCall]:
        """Tool calls, subagent calls or, with `None`, both."""
        agent = self.agent
        return [
            call
            for part in self.parts
            for call in part.calls
            if (subagent is None or call.subagent is subagent)
            and (agent is None or agent == (call.agent or part.agent.name))
        ]

    def calls_by_session(self) -> list[list[ToolCall]]:
        return [Evidence((part,), self.everyone, self.agent).calls() for part in self.parts]

    def is_waiting(self) -> bool:
        return any(part.turns and part.turns[-1].record["status"] == "waiting" for part in self.parts)

    def gap(
        self, *, tools: bool = False, agents: bool = False, negative: bool = False, attributed: bool = True
    ) -> str | None:
        """Why not finding something here would prove nothing, or `None` if it would.

        `attributed` says that the answer depends on whose the events are.
        """
        agents = agents or (attributed and self.agent is not None)
        finished = False
        for part in self.parts:
            turns = part.turns
            if part.busy:
                return "a send is still in flight. Await it first."
            if agents and (why := promise_gap(part.agent, "agent_observability")):
                return why
            if tools and not turns and (why := promise_gap(part.agent, "tool_observability")):
                return why
            for turn in turns:
                finished = True
                if reason := turn.gap or (tools and turn.tool_gap) or (agents and turn.agent_gap):
                    return reason
        if not negative:
            return None
        if not finished:
            return "no turn has finished yet. Await a send first."
        return self.agent and self.unknown_agent()

    def unknown_agent(self) -> str | None:
        """Guards against a misspelt name, of which every negative would be true."""
        if self.agent is None or any(self.agent in part.agent.members for part in self.everyone):
            return None
        seen: dict[str, None] = {}
        for part in self.everyone:
            for turn in part.turns:
                seen.update(dict.fromkeys(appearances(turn.events, turn.agent.name)))
                if self.agent in seen:
                    return None
        return (
            f"no agent named {self.agent!r} has appeared (seen: {', '.join(seen) or 'none'}). "
            "Correct the name, or list it in define_agent(members=...)."
        )


def count_hits(
    items: Iterable[tuple[int, Any]], match: Match, least: int, most: int | None, gap: str | None
) -> tuple[Result, list[int]]:
    """Whether the number of matching items is within bounds, and which of them matched."""
    hits = []
    open_results = []
    for index, item in items:
        result = evaluate(match, item)
        if result is MATCHED or result.outcome == "matched":
            hits.append(index)
        elif result.outcome != "mismatched":
            open_results.append(result)
        elif result.wrong_type and most == 0:
            open_results.append(
                Result("unavailable", f"one of them cannot be compared: the match {result.reason}")
            )
    found, possible = len(hits), len(hits) + len(open_results)
    if most is not None and found > most:
        return Result("mismatched", f"{found} matched; {_wanted(least, most)}"), hits
    if found >= least and (most is None or (gap is None and possible <= most)):
        return MATCHED, hits
    if gap is None and possible < least:
        return Result("mismatched", f"{found} matched; {_wanted(least, most)}"), hits
    return _undecided(open_results, gap), hits


def _wanted(least: int, most: int | None) -> str:
    if least == most:
        return f"expected {most or 'none'}"
    return f"expected at least {least}" if most is None else f"expected {least} to {most}"


def _undecided(open_results: list[Result], gap: str | None) -> Result:
    if errored := next((result for result in open_results if result.outcome == "errored"), None):
        return Result("errored", errored.reason)
    return Result("unavailable", gap or open_results[0].reason)


def find_in_order(
    sessions: list[list[ToolCall]], matches: Sequence[Match], gap: str | None
) -> tuple[Result, list[int]]:
    """Whether one session's calls hold the matches as a subsequence, and the longest start found."""
    best: list[int] = []
    open_results: list[Result] = []
    for calls in sessions:
        hits: list[int] = []
        # How far the order would get if every undecided call turned out to match.
        hopeful: list[Result] = []
        for call in calls:
            if len(hopeful) < len(matches):
                result = evaluate(matches[len(hopeful)], call)
                if result.outcome != "mismatched":
                    hopeful.append(result)
            if evaluate(matches[len(hits)], call).outcome == "matched":
                hits.append(call.event)
                if len(hits) == len(matches):
                    return MATCHED, hits
        best = max(best, hits, key=len)
        if len(hopeful) == len(matches):
            open_results += [result for result in hopeful if result.outcome != "matched"]
    if gap or open_results:
        return _undecided(open_results, gap), best
    return Result(
        "mismatched", f"no call fits step {len(best) + 1}{' after the earlier ones' * bool(best)}"
    ), best
