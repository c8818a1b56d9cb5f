"""The `judge={...}` setting."""

from typing import Annotated

from pydantic import Field

from niceeval._model.options import Options


class JudgeSettings(Options, title="judge"):
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    timeout: Annotated[float, Field(gt=0)] = 60
    max_concurrency: Annotated[int, Field(ge=1)] = 8
