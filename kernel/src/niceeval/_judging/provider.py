"""What a judge provider is given, and what it gives back."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from niceeval._model.errors import NiceEvalError
from niceeval._model.match import Outcome
from niceeval._model.saveable import Json
from niceeval._model.usage import Usage


class Prompt(NamedTuple):
    system: str
    messages: Sequence[Mapping[str, str]]
    """Each has a `role`, which is `user` or `assistant`, and its text as `content`."""
    schema: dict[str, Json] | None = None
    """The JSON Schema of the answer, or `None` for free text."""


class Reply(NamedTuple):
    text: str
    usage: Usage | None = None
    ending: str = "finished"
    """`finished`, `cut` at a token limit, `refused`, or else the server's own reason for stopping."""


class JudgeError(NiceEvalError):
    """The judge refused, or gave an answer that cannot be used. The assertion is `errored`."""

    outcome: ClassVar[Outcome] = "errored"

    def __init__(
        self, message: str, *, raw: str | None = None, outage: str | None = None, lasting: bool = False
    ) -> None:
        """`outage` names a fault of the service, not of this request. `lasting` says it will not pass."""
        super().__init__(message)
        self.raw, self.outage, self.lasting = raw, outage, lasting


class JudgeUnavailable(JudgeError):
    """The judge could not be asked. The assertion is `unavailable`."""

    outcome = "unavailable"


class Endpoint(Protocol):
    """The server and model that the user chose, for the length of one call."""

    model: str
    """Without the provider's prefix."""
    base_url: str
    key: str | None
    params: Mapping[str, Any]

    async def post(self, path: str, body: Json) -> Json:
        """The JSON that the server answers. It retries, and raises `JudgeError` if that is no use."""


class JudgeProvider(Protocol):
    """Translates for one API. Keys, limits, deadlines, redaction and pricing are the kernel's work."""

    base_url: str
    api_key_env: str | None

    def headers(self, key: str | None) -> Mapping[str, str]: ...

    async def complete(self, prompt: Prompt, endpoint: Endpoint) -> Reply: ...
