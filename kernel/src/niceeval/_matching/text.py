"""Matches on text."""

import re
from typing import Any

from niceeval._model.errors import AuthorError
from niceeval._model.match import MATCHED, Match, PartialText, Result, wrong_type

_NOT_FOUND = Result("mismatched", "not found")


def _absent(subject: object) -> Result:
    return Result("unavailable", subject.why) if type(subject) is PartialText else _NOT_FOUND


class _Pattern(Match):
    __slots__ = ("_regex",)

    def __init__(self, regex: str | re.Pattern[str], flags: int) -> None:
        try:
            self._regex = re.compile(regex, flags)
        except (re.error, TypeError, ValueError) as error:
            raise AuthorError(f"pattern({regex!r}) is not a regular expression: {error}") from None
        super().__init__("pattern", regex=self._regex)

    def evaluate(self, subject: Any) -> Result:
        if not isinstance(subject, type(self._regex.pattern)):
            return wrong_type(subject, "text")
        if type(subject) is PartialText and not subject:
            return _absent(subject)
        return MATCHED if self._regex.search(subject) else _absent(subject)


def pattern(regex: str | re.Pattern[str], flags: int = 0) -> Match:
    """Text in which the regular expression is found."""
    return _Pattern(regex, flags)


class _Similarity(Match):
    __slots__ = ("_expected",)
    measures = True

    def __init__(self, expected: str) -> None:
        if not isinstance(expected, str):
            raise AuthorError(f"similarity compares with text, not {type(expected).__name__}")
        super().__init__("similarity", expected=expected)
        self._expected = expected

    def evaluate(self, subject: Any) -> Result:
        from rapidfuzz.distance import Levenshtein

        if not isinstance(subject, str):
            return wrong_type(subject, "text")
        if type(subject) is PartialText:
            return _absent(subject)
        return Result("measured", value=Levenshtein.normalized_similarity(subject, self._expected))


def similarity(expected: str) -> Match:
    """A measurement: 1 less the edit distance, as a share of the longer text."""
    return _Similarity(expected)
