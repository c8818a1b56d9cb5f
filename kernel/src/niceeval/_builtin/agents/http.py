"""An agent behind one HTTP endpoint."""

import base64
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from niceeval._builtin.agents.messages import from_openai_messages
from niceeval._hooks.agents import Agent, AgentContext, File, TurnInput, TurnResult
from niceeval._model.errors import NiceEvalError, NotAccepted, SetupError
from niceeval._model.options import validated
from niceeval._model.usage import Usage, usage_from_openai
from niceeval._support.calling import takes_arguments

if TYPE_CHECKING:
    import httpx

_TEXT_KEYS = ("reply", "message", "text", "response", "answer", "output", "content")
_TURN_KEYS = ("events", "data", "status", "usage", "incomplete", "model")


async def post(ctx: AgentContext, url: str, body: Any, headers: Mapping[str, str]) -> "httpx.Response":
    """A response that succeeded. Only a 429 says that the input had no effect."""
    client = ctx.http
    import httpx

    from niceeval._support.http import retry_after

    try:
        response = await client.post(url, json=body, headers=headers)
    except httpx.TransportError as error:
        raise NiceEvalError(
            f"the connection to {url} failed ({error}). Is the agent's server running?"
        ) from None
    if response.is_success:
        return response
    message = f"{url} answered {response.status_code}: {response.text}"
    if response.status_code == 429:
        if "insufficient_quota" in response.text:
            raise SetupError(f"{message}\nThe account's quota is used up. Raise it, then use --resume.")
        raise NotAccepted(message, retry_after=retry_after(response))
    raise NiceEvalError(message)


def base64_of(file: File) -> str:
    return base64.b64encode(file.content).decode()


def _default_request(input: TurnInput, ctx: AgentContext) -> dict[str, Any]:
    body: dict[str, Any] = {"message": input.text, "session_id": ctx.session.id}
    if ctx.model:
        body["model"] = ctx.model
    if input.files:
        body["files"] = [
            {"name": f.name, "media_type": f.media_type, "base64": base64_of(f)} for f in input.files
        ]
    if input.responses:
        body["responses"] = [
            {"request_id": r.request_id, "option": r.option, "text": r.text} for r in input.responses
        ]
    return body


def _default_response(body: Any) -> Any:
    if isinstance(body, str) and not body.lstrip()[:20].lower().startswith(("<!doctype", "<html")):
        return body
    if isinstance(body, dict):
        if body.get("error") or body.get("status") == "error":
            raise NiceEvalError(f"the agent's server answered with an error: {body}")
        if "events" in body:
            return {key: body[key] for key in _TURN_KEYS if key in body}
        text = next((body[key] for key in _TEXT_KEYS if isinstance(body.get(key), str)), None)
        if text is not None or isinstance(body.get("messages"), list):
            said = {
                "role": "assistant",
                "content": text,
                "tool_calls": body.get("tool_calls") or body.get("toolCalls"),
            }
            messages = body["messages"] if isinstance(body.get("messages"), list) else [said]
            usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
            ours = {name: count for name, count in usage.items() if name in Usage.model_fields}
            return TurnResult(
                from_openai_messages(messages, since_last_prompt=True),
                body,
                body["status"] if body.get("status") in ("failed", "waiting") else "completed",
                usage_from_openai(usage) if "prompt_tokens" in usage else ours or None,
            )
    raise NiceEvalError(
        f"http_agent found no reply: the response has none of events, messages, {', '.join(_TEXT_KEYS)}. "
        "Say where it is with response=lambda body: ..."
    )


@validated
def http_agent(
    url: str,
    *,
    request: Callable[..., Any] = _default_request,
    response: Callable[..., Any] = _default_response,
    headers: Mapping[str, str] = {},
    name: str = "http",
    tool_observability: bool = False,
    agent_observability: bool = False,
    members: tuple[str, ...] = (),
) -> Agent:
    """POSTs `request(input[, ctx])` as JSON, and gives the parsed body to `response(body[, ctx])`."""
    request_takes, response_takes = takes_arguments(request), takes_arguments(response)

    async def send(input: TurnInput, ctx: AgentContext) -> Any:
        answer = await post(ctx, url, request(*(input, ctx)[:request_takes]), headers)
        is_json = "json" in answer.headers.get("content-type", "json")
        return response(*(answer.json() if is_json else answer.text, ctx)[:response_takes])

    return Agent(
        name=name,
        send=send,
        tool_observability=tool_observability,
        agent_observability=agent_observability,
        members=members,
    )
