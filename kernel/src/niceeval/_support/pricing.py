"""Prices tokens. An unknown price is unknown, not free."""

import math
import re
from collections.abc import Callable, Mapping
from typing import Annotated

from pydantic import Field

from niceeval._model.options import Options
from niceeval._model.usage import Usage

_Cost = Callable[[int, int, int, int], float | None]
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
        self._costs: dict[str, _Cost] = {}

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
        if model not in self._costs:
            override = self._overrides.get(model) or self._overrides.get(_split(model)[1])
            self._costs[model] = override.cost if override else _listed_cost(model)
        return usage.model_copy(update={"cost_usd": self._costs[model](*counts)})


def _listed_cost(model: str) -> _Cost:
    import genai_prices

    provider, name = _split(model)
    try:
        listed = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), name, provider_id=provider)
    except LookupError:
        return lambda *counts: None

    def cost(fresh: int, read: int, written: int, output: int) -> float:
        # That library counts cached tokens inside the input.
        usage = genai_prices.Usage(
            input_tokens=fresh + read + written,
            cache_read_tokens=read or None,
            cache_write_tokens=written or None,
            output_tokens=output,
        )
        return float(listed.model.calc_price(usage, listed.provider).total_price)

    rates = [cost(*(int(kind == each) for each in range(4))) * 1e6 for kind in range(4)]
    if not any(rates):
        # The table also lists models whose tokens it has no price for.
        return lambda *counts: None
    # Asking the library is slow, so it is asked each time only if size or date changes the rates.
    flat = Price(input=rates[0], cache_read=rates[1], cache_write=rates[2], output=rates[3])
    huge = (10**7,) * 4
    varies = isinstance(listed.model.prices, list) or not math.isclose(cost(*huge), flat.cost(*huge))
    return cost if varies else flat.cost
