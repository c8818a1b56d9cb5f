"""Tokens and cost. Unknown is `None`, never 0."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from niceeval._model.events import WireModel

_Count = Annotated[int, Field(ge=0)] | None
TOKEN_FIELDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
USAGE_FIELDS = (*TOKEN_FIELDS, "cost_usd")
_CACHE_FIELDS = ("cache_read_tokens", "cache_write_tokens")


class Usage(WireModel):
    """The token counts never overlap: `input_tokens` leaves out the cached ones."""

    input_tokens: _Count = None
    cache_read_tokens: _Count = None
    cache_write_tokens: _Count = None
    output_tokens: _Count = None
    cost_usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @property
    def known_tokens(self) -> int:
        """A lower bound: the counts that were reported."""
        return sum(getattr(self, name) or 0 for name in TOKEN_FIELDS)

    @property
    def total_tokens(self) -> int | None:
        """Unknown unless both the input and the output were counted."""
        return None if self.input_tokens is None or self.output_tokens is None else self.known_tokens


def total_usage(parts: Sequence[Usage | None]) -> Usage:
    """The sum, where one unknown part makes the total unknown.

    A part that counts its input and names no cached tokens had none.
    """
    if len(parts) == 1 and parts[0] is not None:
        return parts[0]
    totals = {}
    for name in USAGE_FIELDS:
        known = [value for part in parts if (value := getattr(part, name, None)) is not None]
        witness = "input_tokens" if name in _CACHE_FIELDS else name
        if known and (
            len(known) == len(parts) or all(getattr(part, witness, None) is not None for part in parts)
        ):
            totals[name] = sum(known)
    return Usage(**totals)


def usage_from_openai(usage: Mapping[str, Any] | None) -> Usage | None:
    """Reads a chat completion's or a response's `usage`, whose input count includes cached tokens."""
    if not usage:
        return None
    given = usage.get("prompt_tokens", usage.get("input_tokens"))
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    read, written = details.get("cached_tokens"), details.get("cache_write_tokens")
    return Usage(
        input_tokens=None if given is None else max(given - (read or 0) - (written or 0), 0),
        cache_read_tokens=read,
        cache_write_tokens=written,
        output_tokens=usage.get("completion_tokens", usage.get("output_tokens")),
    )


def usage_from_anthropic(usage: Mapping[str, Any] | None) -> Usage | None:
    """Reads a message's `usage`, whose input count leaves out cached tokens."""
    if not usage:
        return None
    return Usage(
        input_tokens=usage.get("input_tokens"),
        cache_read_tokens=usage.get("cache_read_input_tokens"),
        cache_write_tokens=usage.get("cache_creation_input_tokens"),
        output_tokens=usage.get("output_tokens"),
    )
