"""Converts OpenAI's and Anthropic's message lists to events."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pydantic import BaseModel

from niceeval._model.events import Event, event_model, read_event

_Raw = Mapping[str, Any]


def _plain(message: Any) -> _Raw:
    if isinstance(message, BaseModel):
        return message.model_dump()
    if not isinstance(message, Mapping):
        raise TypeError(
            f"a converter takes a list of message dicts, but one item is {type(message).__name__}"
        )
    return message


def _blocks(content: Any) -> list[_Raw]:
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [
        {"type": "text", "text": block} if isinstance(block, str) else _plain(block)
        for block in content or ()
    ]


def _is_prompt(message: _Raw) -> bool:
    """Anthropic sends tool results in the user's name; those are no prompt."""
    return message.get("role") == "user" and not any(
        block.get("type") == "tool_result" for block in _blocks(message.get("content"))
    )


def _chosen(messages: Iterable[Any], since_last_prompt: bool) -> list[_Raw]:
    if isinstance(messages, Mapping | BaseModel):
        messages = [messages]
    listed = [_plain(message) for message in messages]
    if since_last_prompt:
        last = next((i for i in reversed(range(len(listed))) if _is_prompt(listed[i])), -1)
        return listed[last + 1 :]
    return listed


def _text(content: Any) -> str:
    return "".join(block.get("text") or block.get("refusal") or "" for block in _blocks(content))


def _output(content: Any) -> Any:
    """A result made only of text blocks is its text."""
    is_text = (
        isinstance(content, list)
        and content
        and all(isinstance(block, Mapping) and block.get("type") == "text" for block in content)
    )
    return _text(content) if is_text else content


def _arguments(text: Any) -> Any:
    """Arguments that are not JSON stay text: a model's malformed call is still a call."""
    try:
        return json.loads(text or "{}") if isinstance(text, str) else text
    except ValueError:
        return text


def _called(call_id: Any, name: Any, input: Any) -> _Raw:
    return {"type": "action.called", "call_id": call_id or name, "name": name, "input": input}


def _result(call_id: Any, content: Any, failed: object) -> _Raw:
    status = "failed" if failed else "completed"
    return {"type": "action.result", "call_id": call_id, "output": _output(content), "status": status}


def _foreign(converter: str, parts: list[str]) -> ValueError:
    """Dropping what it does not know could hide a tool call from a negative assertion."""
    return ValueError(
        f"{converter} cannot read a message with {', '.join(parts)}. Is it in another API's format?"
    )


def _openai_events(message: _Raw) -> Iterator[_Raw]:
    role = message.get("role")
    if role in ("tool", "function"):
        failed = message.get("is_error") or message.get("status") == "error"
        yield _result(
            message.get("tool_call_id") or message.get("toolCallId") or message.get("name"),
            message.get("content"),
            failed,
        )
        return
    kinds = [str(block.get("type")) for block in _blocks(message.get("content"))]
    if role is None or any("tool" in kind or "call" in kind for kind in kinds):
        raise _foreign("from_openai_messages", [*message, *kinds])
    if isinstance(thought := message.get("reasoning_content") or message.get("reasoning"), str):
        yield {"type": "thinking", "text": thought}
    if text := _text(message.get("content")) or message.get("refusal"):
        yield {"type": "message", "role": role, "text": text}
    for call in map(_plain, message.get("tool_calls") or message.get("toolCalls") or ()):
        spec = call.get("function") or call.get("custom") or call
        given = _arguments(spec["arguments"]) if "arguments" in spec else spec.get("input", spec.get("args"))
        yield _called(call.get("id"), spec.get("name"), given)
    if legacy := message.get("function_call"):
        yield _called(None, legacy["name"], _arguments(legacy.get("arguments")))


def from_openai_messages(messages: Iterable[Any], *, since_last_prompt: bool = False) -> list[Event]:
    """Converts every chat message given, or only those after the last user message."""
    return [
        event_model(read_event(raw))
        for message in _chosen(messages, since_last_prompt)
        for raw in _openai_events(message)
    ]


def _anthropic_events(message: _Raw) -> Iterator[_Raw]:
    if "role" not in message or any(message.get(key) for key in ("tool_calls", "toolCalls", "function_call")):
        raise _foreign("from_anthropic_messages", list(message))
    # Citations split one answer into many text blocks.
    text: list[str] = []
    for block in [*_blocks(message.get("content")), {"type": "end"}]:
        kind = str(block.get("type"))
        if kind == "text":
            text.append(block["text"])
            continue
        if any(text):
            yield {"type": "message", "role": message.get("role", "assistant"), "text": "".join(text)}
        text = []
        if kind == "thinking":
            yield {"type": "thinking", "text": block["thinking"]}
        elif kind.endswith("tool_use"):
            yield _called(block.get("id"), block.get("name"), block.get("input"))
        elif kind.endswith("tool_result"):
            content = block.get("content")
            server_error = isinstance(content, Mapping) and str(content.get("type")).endswith("_error")
            yield _result(block.get("tool_use_id"), content, block.get("is_error") or server_error)
        elif "call" in kind or kind.startswith("tool"):
            raise _foreign("from_anthropic_messages", [kind])


def from_anthropic_messages(messages: Iterable[Any], *, since_last_prompt: bool = False) -> list[Event]:
    """Converts every message given, or only those after the last prompt from the user."""
    return [
        event_model(read_event(raw))
        for message in _chosen(messages, since_last_prompt)
        for raw in _anthropic_events(message)
    ]
