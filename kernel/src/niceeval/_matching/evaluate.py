"""Runs anyone's Match so that a broken one is `errored`, never a pass or a zero."""

from niceeval._model.errors import AuthorError
from niceeval._model.match import MATCHED, UNDECIDED, Match, Result


def evaluate(match: Match, subject: object) -> Result:
    try:
        result = match.evaluate(subject)
    except Exception as error:
        return Result("errored", f"{match.rule['name']} raised {type(error).__name__}: {error}")
    return result if result is MATCHED and not match.measures else checked(match, result)


def checked(match: Match, result: object) -> Result:
    """The result, if it is of a kind that this match may give."""
    if not isinstance(result, Result):
        return Result("errored", f"{match.rule['name']} returned {type(result).__name__}, not a Result")
    if result.outcome == "mismatched" or result.outcome in UNDECIDED:
        return result
    if not match.measures and result.outcome == "matched":
        return result
    if match.measures and result.outcome == "measured":
        if type(result.value) in (int, float) and 0 <= result.value <= 1:  # type: ignore[operator]
            return result
        reason = f"{match.rule['name']} measured {result.value!r}, which is not a number in 0..1"
        return Result("errored", reason, evidence=result.evidence)
    return Result("errored", f"{match.rule['name']} cannot have the outcome {result.outcome!r}")


def any_match(match: object, user: str) -> Match:
    if isinstance(match, Match):
        return match
    name = getattr(match, "__name__", None)
    if name and name != "<lambda>":
        hint = f"Call it, as {name}(...), or wrap it in satisfies(label, {name})."
    else:
        hint = "Wrap a function in satisfies(label, fn), or a value in equals(value)."
    raise AuthorError(f"{user} needs a match from niceeval.expect, not {type(match).__name__}. {hint}")


def boolean_match(match: object, user: str) -> Match:
    known = any_match(match, user)
    if known.measures:
        raise AuthorError(
            f"{user} takes Boolean matches, but {known.rule['name']} is a measurement. "
            "Check it by itself, with .gate(minimum)."
        )
    return known
