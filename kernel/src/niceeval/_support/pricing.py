"""Prices tokens. An unknown price is unknown, not free."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import Field

from niceeval._model.options import Options
from niceeval._model.usage import Usage

_PerMillion = Annotated[float, Field(ge=0)]


class Price(Options):
    """US dollars per million tokens. Cached tokens cost as much as input unless priced."""

    input: _PerMillion
    output: _PerMillion
    cache_read: _PerMillion | None = None
    cache_write: _PerMillion | None = None

    def cost(self, fresh: int, read: int, written: int, output: int) -> float:
        read_price = self.input if self.cache_read is None else self.cache_read
        write_price = self.input if self.cache_write is None else self.cache_write
        return (fresh * self.input + read * read_price + written * write_price + output * self.output) / 1e6


def _split(model: str) -> tuple[str | None, str]:
    """`provider/name` or `provider:name`. Any other colon, as in `ft:`, is part of the name."""
    parts = re.fullmatch(r"(?!ft:)([A-Za-z_-]+)[/:](.+)", model)
    return (parts[1], parts[2]) if parts else (None, model)


class Prices:
    """The config's overrides, then the table that ships in genai-prices."""

    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides
        self._listed: dict[str, Any] = {}

    def priced(self, usage: Usage, model: str | None) -> Usage:
        """The usage with its cost filled in, where that can be known."""
        if (
            usage.cost_usd is not None
            or not model
            or usage.input_tokens is None
            or usage.output_tokens is None
        ):
            return usage
        counts = (
            usage.input_tokens,
            usage.cache_read_tokens or 0,
            usage.cache_write_tokens or 0,
            usage.output_tokens,
        )
        override = self._overrides.get(model) or self._overrides.get(_split(model)[1])
        cost = override.cost(*counts) if override else self._listed_cost(model, *counts)
        return usage.model_copy(update={"cost_usd": cost})

    def _listed_cost(self, model: str, fresh: int, read: int, written: int, output: int) -> float | None:
        import genai_prices

        # That library counts cached tokens inside the input.
        usage = genai_prices.Usage(
            input_tokens=fresh + read + written,
            cache_read_tokens=read or None,
            cache_write_tokens=written or None,
            output_tokens=output,
        )
        if model not in self._listed:
            provider, name = _split(model)
            try:
                self._listed[model] = genai_prices.calc_price(usage, name, provider_id=provider)
            except LookupError:
                self._listed[model] = None
        listed = self._listed[model]
        if listed is None:
            return None
        cost = float(listed.model.calc_price(usage, listed.provider).total_price)
        # The table also lists models whose tokens it has no price for.
        return cost if cost or not fresh + read + written + output else None
