"""`t.judge.autoevals`."""

import functools
from typing import Any

import autoevals  # type: ignore[import-untyped]

from niceeval import Handle, Scope
from niceeval.judges import as_text
from niceeval.plugin import UsageError
from niceeval_autoevals.scorers import ScorerJudge

_TASK = "Act as the assistant in a conversation. The submission is the record of that conversation."


@functools.cache
def _scorer(name: str) -> Any:
    """Making one parses its template."""
    return getattr(autoevals, name)()


class _WholeConversation(ScorerJudge):
    __slots__ = ()

    def read(self, material: Any) -> dict[str, Any]:
        return {"input": _TASK, "output": as_text(material)}


class Recipes:
    """Each makes one request, on the conversation of the turn, session or eval that it is reached from."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope

    def closed_qa(self, criteria: str) -> Handle:
        """1 if the whole conversation meets the criteria, and otherwise 0."""
        return self._judge(_WholeConversation, "ClosedQA", "closed_qa", criteria=criteria)

    def factuality(self, expected: str) -> Handle:
        """How the last reply's facts compare with those of the `expected` answer."""
        return self._judge(ScorerJudge, "Factuality", "factuality", expected=expected)

    def summarizes(self, expected: str) -> Handle:
        """1 if the last reply sums up what came before it better than the `expected` summary does."""
        return self._judge(ScorerJudge, "Summary", "summarizes", expected=expected)

    def _judge(self, kind: type[ScorerJudge], scorer: str, name: str, **arguments: str) -> Handle:
        for option, value in arguments.items():
            if not isinstance(value, str) or not value.strip():
                raise UsageError(f"{name}: {option} must be some text, not {value!r}")
        return self._scope.judge(self._scope, kind(_scorer(scorer), arguments, f"autoevals.{name}"))
