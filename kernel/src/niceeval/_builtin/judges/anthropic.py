"""Anthropic's Messages API."""

from typing import Any

from niceeval._judging.provider import Endpoint, Prompt, Reply
from niceeval._model.usage import usage_from_anthropic

# The API demands a limit, and thinking counts toward it.
_MAX_TOKENS = 8192


class AnthropicProvider:
    base_url = "https://api.anthropic.com"
    api_key_env: str | None = "ANTHROPIC_API_KEY"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01", **({"x-api-key": key} if key else {})}

    async def complete(self, prompt: Prompt, endpoint: Endpoint) -> Reply:
        request: dict[str, Any] = {"max_tokens": _MAX_TOKENS, **endpoint.params}
        request.update(model=endpoint.model, messages=prompt.messages)
        if prompt.system:
            request["system"] = prompt.system
        if prompt.schema:
            form = {"type": "json_schema", "schema": prompt.schema}
            request["output_config"] = {**request.get("output_config", {}), "format": form}
        body = await endpoint.post(
            "/messages" if endpoint.base_url.endswith("/v1") else "/v1/messages", request
        )
        text = "".join(block["text"] for block in body["content"] if block["type"] == "text")
        usage, why = usage_from_anthropic(body.get("usage")), body["stop_reason"]
        if why == "refusal":
            return Reply(text, usage, "refused")
        if why in ("end_turn", "stop_sequence"):
            return Reply(text, usage)
        return Reply(text, usage, "cut" if why == "max_tokens" else f"stop_reason {why!r}")
