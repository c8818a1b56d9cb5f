"""What a Match is, and what it answers."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeAlias, TypedDict

from niceeval._model.errors import AuthorError
from niceeval._model.saveable import Json, Unsaveable, to_saveable

Outcome: TypeAlias = Literal["matched", "mismatched", "measured", "unavailable", "errored"]
UNDECIDED = ("unavailable", "errored")


class Rule(TypedDict):
    name: str
    config: dict[str, Json]


class Result(NamedTuple):
    """A Match's answer.

    `reason` never quotes a cut piece of the subject, since redaction could not recognise half a
    secret. `evidence` is saved JSON; its `path` tells readers which part of the subject to show.
    `wrong_type` marks a mismatch that negation must not turn into a match.
    """

    outcome: Outcome
    reason: str | None = None
    value: float | None = None
    evidence: dict[str, Json] | None = None
    wrong_type: bool = False


MATCHED = Result("matched")


def decided(holds: bool, reason: str) -> Result:
    return MATCHED if holds else Result("mismatched", reason)


def wrong_type(subject: object, wanted: str) -> Result:
    got = "None" if subject is None else type(subject).__name__
    return Result("mismatched", f"needs {wanted}, got {got}", wrong_type=True)


def all_hold(results: Iterable[Result]) -> Result:
    """Three-valued "and": a mismatch decides, whatever else is unknown."""
    worst = MATCHED
    for result in results:
        if result.outcome == "matched":
            continue
        if result.outcome == "mismatched" and not result.wrong_type:
            return result
        if worst is MATCHED or (result.wrong_type and not worst.wrong_type):
            worst = result
    return worst


class PartialText(str):
    """Text of which some is missing. Finding something in it decides; not finding it does not."""

    __slots__ = ("why",)
    why: str

    def __new__(cls, text: str, why: str) -> Self:
        self = super().__new__(cls, text)
        self.why = why
        return self

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return str.__str__(self), self.why

    def __radd__(self, other: str) -> "PartialText":
        return PartialText(other + str.__str__(self), self.why)


def _staying_partial(name: str) -> Callable[..., PartialText]:
    method = getattr(str, name)
    return lambda text, *args, **options: PartialText(method(text, *args, **options), text.why)


for _name in "__add__ __getitem__ __str__ strip lstrip rstrip lower upper casefold replace".split():
    setattr(PartialText, _name, _staying_partial(_name))


class Match:
    """An immutable, pure comparison. `rule` is its name and whole configuration, as saved."""

    __slots__ = ("rule",)
    rule: Rule
    measures: ClassVar[bool] = False
    """Whether it answers `measured` with a value, and not `matched` or `mismatched`."""

    def __init__(self, name: str, /, **config: object) -> None:
        for key, value in config.items():
            if type(value) is not str:
                config[key] = _saved_option(value)
        self.rule = {"name": name, "config": config}

    def evaluate(self, subject: Any) -> Result:
        raise NotImplementedError

    def __saveable__(self) -> dict[str, Json]:
        return {"$match": self.rule["name"], "config": self.rule["config"]}

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __bool__(self) -> bool:
        raise AuthorError(
            f"{self.rule['name']}(...) is a rule, not a result. Use t.check(value, match), "
            "and combine rules with all_of, any_of and not_."
        )

    def __repr__(self) -> str:
        return f"{self.rule['name']}({', '.join(f'{k}={v!r}' for k, v in self.rule['config'].items())})"


class DeferredMatch(Match):
    """A measurement that takes a while, such as a judge. It runs beside the eval."""

    __slots__ = ()
    measures = True

    async def measure(self, material: Json, host: Any) -> Result:
        """Gets the redacted snapshot. May raise `SetupError` if no attempt could be measured."""
        raise NotImplementedError


def _saved_option(value: object) -> Json:
    try:
        return to_saveable(value)
    except Unsaveable as error:
        raise AuthorError(f"a match's configuration is saved with the result, but {error}") from None
