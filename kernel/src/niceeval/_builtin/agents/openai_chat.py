"""An agent behind any server that speaks OpenAI's chat completions."""

import os
from collections.abc import Mapping
from typing import Any

from niceeval._builtin.agents.http import base64_of, post
from niceeval._builtin.agents.messages import from_openai_messages
from niceeval._hooks.agents import Agent, AgentContext, File, TurnInput, TurnResult
from niceeval._model.errors import NiceEvalError, SetupError
from niceeval._model.options import validated
from niceeval._model.usage import usage_from_openai

_OPENAI = "https://api.openai.com/v1"


def _part(file: File) -> dict[str, Any]:
    if text := file.as_text():
        return {"type": "text", "text": text}
    url = f"data:{file.media_type};base64,{base64_of(file)}"
    if file.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": file.name, "file_data": url}}


@validated
def openai_chat_agent(
    base_url: str = _OPENAI,
    *,
    model: str | None = None,
    system: str | None = None,
    api_key_env: str | None = None,
    params: Mapping[str, Any] = {},
    name: str = "openai-chat",
    tool_observability: bool = False,
    agent_observability: bool = False,
) -> Agent:
    """Keeps the history. Any server but OpenAI's is sent a key only through `api_key_env`."""
    base_url = base_url.rstrip("/")
    variable = api_key_env or ("OPENAI_API_KEY" if base_url == _OPENAI else None)

    def headers() -> dict[str, str]:
        if variable and not os.environ.get(variable):
            raise SetupError(f"the agent {name!r} needs a key. Set {variable} in the environment or in .env.")
        return {"authorization": f"Bearer {os.environ[variable].strip()}"} if variable else {}

    async def send(input: TurnInput, ctx: AgentContext) -> TurnResult:
        history = ctx.session.state.get("messages") or (
            [{"role": "system", "content": system}] if system else []
        )
        content = (
            [{"type": "text", "text": input.text}, *map(_part, input.files)] if input.files else input.text
        )
        messages = [*history, {"role": "user", "content": content}]
        chosen = ctx.model or model
        request = {**params, "messages": messages, **({"model": chosen} if chosen else {})}
        response = await post(ctx, f"{base_url}/chat/completions", request, headers())
        try:
            body = response.json()
            message = body["choices"][0]["message"]
        except (ValueError, LookupError, TypeError):
            raise NiceEvalError(
                f"{base_url} did not answer with a chat completion: {response.text}"
            ) from None
        ctx.session.state["messages"] = [*messages, message]
        return TurnResult(
            from_openai_messages([{"role": "assistant", **message}]),
            usage=usage_from_openai(body.get("usage")),
            model=chosen or body.get("model"),
        )

    return Agent(
        name=name,
        send=send,
        preflight=headers,
        tool_observability=tool_observability,
        agent_observability=agent_observability,
    )
