"""An eval's files as they were, with each line's outcome."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, String

from niceeval.records import AttemptRecord, Run, standing

WORST_FIRST = ("failed", "errored", "undecided", "warning", "unmet", "ok")
_WHOLE_UP_TO = 300
_AROUND = 8
_MOST_LINES = 1500
_LINE_WIDTH = 400
_COLOURED_UP_TO = 60_000
_STYLES = {
    Comment: "comment",
    Keyword: "keyword",
    String: "string",
    Number: "number",
    Name.Decorator: "number",
    Name.Function: "name",
}
_LEXER = PythonLexer(stripnl=False)

Tokens = list[tuple[str, str]]


class SourceLine(NamedTuple):
    number: int
    tokens: Tokens
    outcome: str | None
    assertion: int | None
    """The one that decides the line's outcome."""
    after_gap: bool


class SourceFile(NamedTuple):
    path: str
    lines: list[SourceLine]


def source_files(run: Run, record: AttemptRecord) -> list[SourceFile]:
    outcomes: dict[str, list[tuple[str, int | None]]] = defaultdict(list)
    outcomes[record["source"]] = []
    for number, assertion in enumerate(record["assertions"]):
        outcomes[assertion["source"]].append((standing(assertion), number))
    for error in record["errors"]:
        outcomes[error["source"] or ""].append(("errored", None))
    by_file: dict[str, dict[int, tuple[str | None, int | None]]] = defaultdict(dict)
    for source, found in outcomes.items():
        path, _, line = source.rpartition(":")
        if line.isdecimal():
            worst = min(found, key=lambda each: WORST_FIRST.index(each[0])) if found else (None, None)
            by_file[path][int(line)] = worst
    texts = {path: text for path in by_file if (text := run.source(path)) is not None}
    return [SourceFile(path, list(_lines(text, by_file[path]))) for path, text in texts.items()]


def _lines(text: str, marks: dict[int, tuple[str | None, int | None]]) -> Iterator[SourceLine]:
    tokens = _coloured(text.rstrip())
    numbers: Sequence[int] = range(1, len(tokens) + 1)
    if len(tokens) > _WHOLE_UP_TO:
        near = {line + offset for line in marks for offset in range(-_AROUND, _AROUND + 1)}
        numbers = sorted(near.intersection(numbers))[:_MOST_LINES]
    for before, number in zip([0, *numbers], numbers, strict=False):
        yield SourceLine(number, tokens[number - 1], *marks.get(number, (None, None)), number > before + 1)


@functools.lru_cache(maxsize=16)
def _coloured(text: str) -> list[Tokens]:
    if len(text) > _COLOURED_UP_TO:
        return [[("", line[:_LINE_WIDTH])] for line in text.split("\n")]
    lines: list[Tokens] = [[]]
    for kind, piece in _LEXER.get_tokens(text):
        style = next((style for parent, style in _STYLES.items() if kind[: len(parent)] == parent), "")
        first, *rest = piece.split("\n")
        lines[-1].append((style, first))
        lines += [[(style, part)] for part in rest]
    return lines[:-1]
