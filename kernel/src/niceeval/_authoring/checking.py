"""`t.check`: snapshot a subject, apply a match, and register the result."""

import asyncio
import inspect

from niceeval._authoring.handles import Handle, PointsHandle
from niceeval._authoring.scope import Scope
from niceeval._authoring.state import AttemptState
from niceeval._matching.evaluate import any_match, checked, evaluate
from niceeval._model.errors import AuthorError, SetupError
from niceeval._model.match import DeferredMatch, Match, PartialText, Result
from niceeval._model.records import AssertionRecord
from niceeval._model.saveable import Json, Unsaveable, to_saveable
from niceeval._support.sources import error_message

_WAITING = Result("unavailable", "the attempt ended before the measurement did")


def check(attempt: AttemptState, subject: object, match: Match) -> Handle:
    if not isinstance(match, Match):
        try:
            any_match(match, "t.check(value, match)")
        except AuthorError as error:
            attempt.mistake(
                "the value comes first: t.check(value, match)" if isinstance(subject, Match) else str(error)
            )
    saved: Json = subject
    result = None
    if type(subject) is not str:
        _refuse_non_values(attempt, subject)
        try:
            saved = to_saveable(subject)
        except Unsaveable as error:
            saved = {"$unsaveable": type(subject).__name__}
            result = Result("unavailable", f"the subject cannot be saved: {error}")
    if not (match.measures and isinstance(match, DeferredMatch)):
        result = result or evaluate(match, subject)
    elif not result and (gap := _gap_in(subject)):
        result = Result("unavailable", gap)
    if result:
        return Handle(attempt, attempt.register(match.rule, saved, result, measures=match.measures, skip=2))
    assert isinstance(match, DeferredMatch)
    # A judge sees redacted text in any run, so a replay gives it the same material.
    assertion = attempt.register(match.rule, saved, _WAITING, measures=True, vet=False)
    if attempt.stopped:
        return Handle(attempt, assertion)
    return Handle(attempt, assertion, attempt.spawn(_measure(attempt, assertion, match)))


def _gap_in(material: object) -> str | None:
    """Why a judge would see only a part of this, or a conversation that has not happened."""
    if isinstance(material, PartialText):
        return material.why
    if isinstance(material, Scope):
        return material._evidence.gap(negative=True)
    if own_gap := getattr(type(material), "__gap__", None):
        # A diff, a changed file or a command's result.
        return own_gap(material)  # type: ignore[no-any-return]
    if isinstance(material, dict | list | tuple):
        parts = material.values() if isinstance(material, dict) else material
        return next(filter(None, map(_gap_in, parts)), None)
    return None


def _refuse_non_values(attempt: AttemptState, subject: object) -> None:
    if isinstance(subject, PointsHandle):
        attempt.mistake("a handle is no subject: its assertion is registered already. Drop the outer check.")
    if isinstance(subject, Match):
        attempt.mistake("a match is no subject. The value comes first: t.check(value, match)")
    if hasattr(type(subject), "__await__") or isinstance(subject, asyncio.Future):
        if inspect.iscoroutine(subject):
            subject.close()
        attempt.mistake("the subject is a coroutine that was never awaited. Write t.check(await ..., match).")


async def _measure(attempt: AttemptState, assertion: AssertionRecord, match: DeferredMatch) -> None:
    try:
        result = checked(match, await match.measure(attempt.redactor.data(assertion["subject"]), attempt))
    except SetupError as error:
        attempt.notice = str(error)
        result = Result("unavailable", attempt.notice)
    except Exception as error:
        result = Result("errored", f"{match.rule['name']} raised {error_message(error)}")
    assertion["outcome"], assertion["value"], assertion["reason"] = (
        result.outcome,
        result.value,
        result.reason,
    )
    if result.evidence:
        assertion["evidence"] = result.evidence
