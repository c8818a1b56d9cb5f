"""SEAM: the runner makes one of these for each distinct `judge` setting, at its first use."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from niceeval._hooks.registry import Registry
from niceeval._support.pricing import Prices

if TYPE_CHECKING:
    from niceeval._support.http import HttpPool


class JudgeService:
    def __init__(
        self,
        settings: Mapping[str, Any] | None,
        registry: Registry,
        http: Callable[[], "HttpPool"],
        prices: Prices,
    ) -> None: ...

    async def close(self) -> None: ...
