"""What a project declares: evals, experiments and its configuration."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Protocol, TypedDict, TypeVar, Unpack, overload

from pydantic import Field

from niceeval._model.errors import AuthorError
from niceeval._model.options import Options
from niceeval._model.saveable import saveable_or_note
from niceeval._support.calling import is_async
from niceeval._support.pricing import Price

if TYPE_CHECKING:
    from niceeval._authoring.context import EvalContext

Seconds = Annotated[float, Field(gt=0)]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Case = TypeVar("Case")


class EvalSettings(Options, title="define_eval"):
    description: str | None = None
    tags: list[str] = []
    metadata: dict[str, Any] = {}
    cases: Any = None
    key: str | Callable[[Any], object] | None = None
    timeout: Seconds | None = None
    pass_rate: Rate | None = None

    @functools.cached_property
    def shown(self) -> Any:
        """What each attempt's record says of its eval."""
        names = ("pass_rate", "description", "tags", "metadata")
        return {name: saveable_or_note(value) for name in names if (value := getattr(self, name))}


class EvalOptions(TypedDict, total=False):
    description: str
    tags: Sequence[str]
    metadata: Mapping[str, Any]
    cases: Iterable[Any]
    key: str | Callable[[Any], object]
    timeout: float
    pass_rate: float


class EvalDefinition(NamedTuple):
    fn: Callable[..., Awaitable[object]]
    settings: EvalSettings
    scored: bool


defined: ContextVar[list[EvalDefinition]] = ContextVar("defined")
"""Every definition that the file being loaded has made, so that none can shadow another unseen."""


class _Decorator(Protocol):
    @overload
    def __call__(self, fn: Callable[["EvalContext"], Awaitable[object]], /) -> EvalDefinition: ...
    @overload
    def __call__(self, fn: Callable[["EvalContext", Case], Awaitable[object]], /) -> EvalDefinition: ...


def _define(fn: Any, options: Mapping[str, Any], scored: bool) -> Any:
    settings = EvalSettings(**options)
    has_cases = "cases" in options
    if settings.key is not None and not has_cases:
        raise AuthorError("key= names a column of cases=, which is missing")

    def decorate(fn: Any) -> EvalDefinition:
        if not callable(fn) or not is_async(fn):
            raise AuthorError("an eval is an async function: write `async def test(t):` under the decorator")
        try:
            inspect.signature(fn).bind(*range(2 if has_cases else 1))
        except TypeError:
            wanted = "(t, case), since it has cases=" if has_cases else "(t). To get a case, add cases="
            raise AuthorError(f"the eval {fn.__name__} must take {wanted}") from None
        definition = EvalDefinition(fn, settings, scored)
        defined.get([]).append(definition)
        return definition

    return decorate if fn is None else decorate(fn)


@overload
def define_eval(
    fn: Callable[..., Awaitable[object]], /, **options: Unpack[EvalOptions]
) -> EvalDefinition: ...
@overload
def define_eval(**options: Unpack[EvalOptions]) -> _Decorator: ...
def define_eval(fn: Any = None, /, **options: Any) -> Any:
    """An eval that passes or fails: every Boolean assertion is a gate."""
    return _define(fn, options, scored=False)


@overload
def define_score_eval(
    fn: Callable[..., Awaitable[object]], /, **options: Unpack[EvalOptions]
) -> EvalDefinition: ...
@overload
def define_score_eval(**options: Unpack[EvalOptions]) -> _Decorator: ...
def define_score_eval(fn: Any = None, /, **options: Any) -> Any:
    """An eval that adds up points: assertions only record until they are gated or scored."""
    return _define(fn, options, scored=True)


class Experiment(Options, title="define_experiment"):
    """How to run evals. A list for `agent` or `model` makes a matrix."""

    agent: Any = None
    model: str | list[str] | None = None
    flags: dict[str, Any] = {}
    labels: dict[str, Any] | list[str] = {}
    evals: str | list[str] | Callable[[Any], object] | None = None
    runs: Count = 1
    early_exit: bool = False
    pass_rate: Rate | None = None
    sandbox: Any = None
    judge: dict[str, Any] | None = None
    timeout: Seconds | None = None
    max_concurrency: Count | None = None
    budget: Annotated[float, Field(gt=0)] | None = None
    setup: Callable[..., Any] | None = None
    teardown: Callable[..., Any] | None = None


class Config(Options, title="define_config"):
    """A project's defaults and plugins."""

    judge: dict[str, Any] | None = None
    reporters: list[Any] = ["console"]
    store: Any = "sqlite"
    executor: Any = "in-process"
    tracer: Any = None
    sandbox: Any = None
    agents: list[Any] | dict[str, Any] = []
    plugins: list[Any] = []
    disabled_plugins: list[str] = []
    max_concurrency: Count = 8
    timeout: Seconds = 300
    secrets: list[str] = []
    pricing: Mapping[str, Mapping[str, float]] = {}

    def prices(self) -> dict[str, Price]:
        return {model: Price(**price) for model, price in self.pricing.items()}


define_experiment = Experiment
define_config = Config
