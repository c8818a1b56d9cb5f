"""The event vocabulary: what an agent said and did."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from niceeval._model.errors import suggest
from niceeval._model.options import describe_invalid
from niceeval._model.saveable import Json, detached, saveable_or_note

ResultStatus: TypeAlias = Literal["completed", "failed", "rejected"]


class WireModel(BaseModel):
    """Frozen data from an adapter, with snake_case or camelCase keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        alias_generator=to_camel,
        populate_by_name=True,
        loc_by_alias=False,
        coerce_numbers_to_str=True,
    )


class _Event(WireModel):
    agent: str | None = None


class Message(_Event):
    type: Literal["message"] = "message"
    role: str = "assistant"
    text: str


class ActionCalled(_Event):
    type: Literal["action.called"] = "action.called"
    call_id: str
    name: str
    input: Any = None
    canonical: str | None = None


class ActionResult(_Event):
    type: Literal["action.result"] = "action.result"
    call_id: str
    output: Any = None
    status: ResultStatus = "completed"
    exit_code: int | None = None


class SubagentCalled(_Event):
    type: Literal["subagent.called"] = "subagent.called"
    call_id: str
    name: str
    input: Any = None


class SubagentCompleted(_Event):
    type: Literal["subagent.completed"] = "subagent.completed"
    call_id: str
    output: Any = None
    status: ResultStatus = "completed"


class Handoff(_Event):
    type: Literal["handoff"] = "handoff"
    from_: str | None = Field(default=None, validation_alias="from", serialization_alias="from")
    to: str


class InputRequested(_Event):
    type: Literal["input.requested"] = "input.requested"
    id: str
    prompt: str | None = None
    action: str | None = None
    input: Any = None
    options: list[Any] | None = None

    def __hash__(self) -> int:
        # `respond({request: answer})` needs a hash, and `input` has none.
        return hash(self.id)


class Thinking(_Event):
    type: Literal["thinking"] = "thinking"
    text: str


class Error(_Event):
    type: Literal["error"] = "error"
    message: str


class SkillLoaded(_Event):
    type: Literal["skill.loaded"] = "skill.loaded"
    skill: str


class Compaction(_Event):
    type: Literal["compaction"] = "compaction"
    reason: str | None = None


Event: TypeAlias = (
    Message
    | ActionCalled
    | ActionResult
    | SubagentCalled
    | SubagentCompleted
    | Handoff
    | InputRequested
    | Thinking
    | Error
    | SkillLoaded
    | Compaction
)
EventLike: TypeAlias = Event | Mapping[str, Any]

EVENT_TYPES: dict[str, type[Event]] = {cls.model_fields["type"].default: cls for cls in get_args(Event)}
_PAYLOAD_OF: dict[object, str] = {
    name: field
    for name, cls in EVENT_TYPES.items()
    for field in ("input", "output")
    if field in cls.model_fields
}


def parse_event(raw: object) -> Event:
    """Validates one event and detaches it from the adapter's data. Raises `ValueError`."""
    if type(raw) is not dict:
        if not isinstance(raw, _Event | Mapping):
            raise ValueError(f"an event is a dict or an event model, not {type(raw).__name__}")
        raw = dict(raw)
    kind = raw.get("type")
    cls = EVENT_TYPES.get(kind) if isinstance(kind, str) else None
    if cls is None:
        raise ValueError(f"unknown event type {kind!r}. {suggest(str(kind), EVENT_TYPES)}")
    try:
        event: Event = cls.__pydantic_validator__.validate_python(raw)
    except ValidationError as error:
        raise ValueError(f"{kind}: {describe_invalid(error, cls.model_fields)}") from None
    if payload := _PAYLOAD_OF.get(kind):
        fields = event.__dict__
        fields[payload] = detached(fields[payload])
    return event


def save_event(event: Event) -> dict[str, Json]:
    """The event as a record holds it: empty fields are left out."""
    saved = {}
    for name, value in event.__dict__.items():
        if value is not None:
            saved[name] = value if type(value) is str else saveable_or_note(value)
    if "from_" in saved:
        saved["from"] = saved.pop("from_")
    return saved
