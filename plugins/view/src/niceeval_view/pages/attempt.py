"""One attempt with its evidence, and two side by side."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal, NamedTuple

from niceeval.records import (
    AssertionRecord,
    AttemptRecord,
    AttemptView,
    Explanation,
    Run,
    Where,
    describe_event,
    explain,
    standing,
    trace_document,
)
from niceeval_view.address import Address, Context, Number, Pager, at, attempt_at
from niceeval_view.pages.conversation import Conversation
from niceeval_view.pages.source import WORST_FIRST, source_files
from niceeval_view.pages.waterfall import waterfall
from niceeval_view.shelf import NotFound, Shelf

_CHECKS_A_PAGE = 50
_EVENTS_A_CHECK = 20
_ITEMS_A_PAGE = 50
_SPANS_A_PAGE = 200
_SIBLINGS = 20


class Seen(NamedTuple):
    event: int
    hit: bool
    text: str


class Check(NamedTuple):
    number: int
    assertion: AssertionRecord
    told: Explanation
    code: str | None
    seen: list[Seen]
    """The first of the events that it looked at, with those that it hit among them."""
    unlisted: int
    hits: list[int]
    looked_at: list[int]
    """Like `hits`, only the events on this page."""
    quotes: int | None
    """The message whose text it checked."""


class Shown:
    """What the attempt's page and a side of a pair both show."""

    def __init__(self, run: Run, key: tuple[str, str, int], page: int = 0, checks: int = 0) -> None:
        self.run, self.record = run, _record(run, key)
        self.address = attempt_at(run.name, key)
        self.view = AttemptView(self.record)
        self.conversation = Conversation(self.view, page)
        standings = list(map(standing, self.record["assertions"]))
        self.standings = sorted(Counter(standings).items(), key=lambda pair: WORST_FIRST.index(pair[0]))
        order = sorted(range(len(standings)), key=lambda number: WORST_FIRST.index(standings[number]))
        self._rank = {number: rank for rank, number in enumerate(order)}
        self.check_pager = Pager.over("checks", checks, _CHECKS_A_PAGE, len(order))
        self.checks = [self._check(number) for number in self.check_pager.of(order)]
        self.hit_by: dict[int, list[Check]] = defaultdict(list)
        for check in self.checks:
            for event in dict.fromkeys(check.hits):
                self.hit_by[event].append(check)

    def _check(self, number: int) -> Check:
        assertion = self.record["assertions"][number]
        subject = assertion["subject"]
        scope = subject if isinstance(subject, dict) and subject.keys() >= {"$scope", "looked_at"} else {}
        hits, looked_at = scope.get("hits", []), scope.get("looked_at", [])
        quotes = self.conversation.said.get(subject) if isinstance(subject, str) else None
        listed = sorted(islice(dict.fromkeys([*hits, *looked_at]), _EVENTS_A_CHECK))
        hit = set(hits)
        return Check(
            number,
            assertion,
            explain(assertion, self.view, 600),
            self.run.source_line(assertion["source"]),
            [Seen(event, event in hit, describe_event(self.view, event, 120)) for event in listed],
            len(looked_at) - len(listed),
            self.conversation.on_this_page(hits if quotes is None else [quotes]),
            self.conversation.on_this_page(looked_at),
            quotes,
        )

    def page_of_check(self, number: int) -> int:
        return self._rank[number] // _CHECKS_A_PAGE

    def file_pager(self, page: int) -> Pager:
        return Pager.over("files", page, _ITEMS_A_PAGE, len(self._in_sandbox("diff")))

    def command_pager(self, page: int) -> Pager:
        return Pager.over("commands", page, _ITEMS_A_PAGE, len(self._in_sandbox("commands")))

    def _in_sandbox(self, part: Literal["diff", "commands"]) -> Sequence[object]:
        return self.record["sandbox"][part] if "sandbox" in self.record else ()

    def whole(self, *path: object) -> Address:
        """The page that has one value of the record, uncut."""
        return Address("value", self.address.query).but(path="/".join(map(str, path)))


def _record(run: Run, key: tuple[str, str, int]) -> AttemptRecord:
    if record := run.attempt(*key):
        return record
    arm, eval, number = key
    raise NotFound(f"The run {run.name} has no attempt {number} of {eval} in {arm}.")


def attempt_page(
    shelf: Shelf,
    *,
    run: str,
    arm: str,
    eval: str,
    n: Number = 0,
    page: Number = 0,
    checks: Number = 0,
    commands: Number = 0,
    files: Number = 0,
    spans: Number = 0,
) -> Context:
    opened = shelf.open(run)
    shown = Shown(opened, (arm, eval, n), page, checks)
    record = shown.record
    traced = trace_document(record, opened.spans(record))
    bars = waterfall(traced["spans"])
    rows = sorted(opened.rows(Where(eval=eval)), key=lambda row: abs(row.attempt - n))
    siblings = {
        info["id"]: sorted(islice((row for row in rows if row.experiment == info["id"]), _SIBLINGS))
        for info in opened.info["arms"]
    }
    # The nearest attempt that ended otherwise, in this arm if it has one.
    others = [row for row in rows if row.verdict not in (record["verdict"], "skipped")]
    contrast = min(others, key=lambda row: row.experiment != arm, default=None)
    return {
        "shown": shown,
        "record": record,
        "siblings": siblings,
        "contrast": contrast,
        "contrast_at": contrast and pair_at(eval, (run, *contrast[:3:2]), (run, arm, n)),
        "sources": source_files(opened, record),
        "bars": bars,
        "agent_times": traced["agents"][:_ITEMS_A_PAGE],
        "span_pager": Pager.over("spans", spans, _SPANS_A_PAGE, len(bars)),
        "command_pager": shown.command_pager(commands),
        "file_pager": shown.file_pager(files),
    }


def pair_at(eval: str, a: Sequence[object], b: Sequence[object]) -> Address:
    """Each side is a run's name, an arm and an attempt's number."""
    return at("pair", eval=eval, a=f"{a[1]}@{a[0]}", an=a[2], b=f"{b[1]}@{b[0]}", bn=b[2])


def pair_page(shelf: Shelf, *, eval: str, a: str, b: str, an: Number = 0, bn: Number = 0) -> Context:
    sides = []
    for side, number in ((a, an), (b, bn)):
        arm, _, name = side.rpartition("@")
        run = shelf.open(name)
        sides.append(Shown(run, (arm, eval, number)))
    calls = [list(side.view.calls.values()) for side in sides]
    alike = next(
        (i for i, (x, y) in enumerate(zip(*calls, strict=False)) if (x.name, x.input) != (y.name, y.input)),
        min(map(len, calls)),
    )
    return {
        "eval": eval,
        "sides": sides,
        "alike": alike,
        "forks": [own[alike] if alike < len(own) else None for own in calls],
        "comparison": at("compare", a=a, b=b) if a != b else None,
    }


def value_page(shelf: Shelf, *, run: str, arm: str, eval: str, n: Number = 0, path: str = "") -> Context:
    opened = shelf.open(run)
    value: Any = _record(opened, (arm, eval, n))
    try:
        for step in filter(None, path.split("/")):
            value = value[int(step) if isinstance(value, list) else step]
    except (LookupError, TypeError, ValueError):
        raise NotFound(f"The attempt has nothing at {path}.") from None
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)
    return {"eval": eval, "path": path, "text": text, "back": attempt_at(run, (arm, eval, n))}
