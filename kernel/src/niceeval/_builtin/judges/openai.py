"""OpenAI's chat completions, which many other servers speak too."""

from typing import Any

from niceeval._judging.provider import Endpoint, Prompt, Reply
from niceeval._model.usage import usage_from_openai


class OpenAIProvider:
    base_url = "https://api.openai.com/v1"
    api_key_env: str | None = "OPENAI_API_KEY"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    async def complete(self, prompt: Prompt, endpoint: Endpoint) -> Reply:
        # No temperature and no token limit: models disagree on which of those they accept.
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        request: dict[str, Any] = {"model": endpoint.model, "messages": [*system, *prompt.messages]}
        if prompt.schema:
            form = {"name": "answer", "strict": True, "schema": prompt.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": form}
        body = await endpoint.post("/chat/completions", {**endpoint.params, **request})
        choice, usage = body["choices"][0], usage_from_openai(body.get("usage"))
        message, why = choice["message"], choice.get("finish_reason")
        text = message.get("refusal") or message.get("content") or ""
        if not isinstance(text, str):
            raise TypeError("the message's content is not text")
        if message.get("refusal") or why == "content_filter":
            return Reply(text, usage, "refused")
        if why in ("error", "abort"):
            return Reply(text, usage, f"finish_reason {why!r}")
        return Reply(text, usage, "cut" if why == "length" else "finished")
