"""Completes Codex's stream from its session log.

The stream has nothing for a patch that does not apply, an unknown tool, keys typed into a running
command, and more. Without those, "this was never called" would prove nothing.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from niceeval.adapter import ActionCalled, ActionResult, Compaction, Event, Message, SkillLoaded
from niceeval_coding_agents.stream import MALFORMED, Stream, plain

_CALLS = ("function_call", "custom_tool_call", "tool_search_call")
_STREAMED_ITEMS = ("CommandExecution", "FileChange", "McpToolCall")
_STREAMED_NAMES = {"exec_command": "command_execution", "apply_patch": "file_change"}
_FAILURE = re.compile(r"unsupported|unable to|failed to|(\S+ ){1,2}failed\b", re.IGNORECASE)
_STILL_RUNNING = re.compile(r"^Process running with session ID", re.MULTILINE)
_INJECTED_SKILL = re.compile(r"<skill>\s*<name>(.*?)</name>")


def add_unstreamed(stream: Stream, log: bytes) -> None:
    """`log` is the part that this turn added."""
    try:
        entries = [json.loads(line) for line in log.splitlines()]
        missing, streamed = _survey(entries)
        models = [entry["payload"]["model"] for entry in entries if entry["type"] == "turn_context"]
    except MALFORMED:
        stream.withdraw("Codex's session log could not be read, and its output alone omits some calls")
        return
    stream.model = models[-1] if models else None
    events: list[Event] = []
    seen = 0
    for event in stream.events:
        if isinstance(event, ActionCalled) and _is_logged(event.name):
            events += missing.pop(seen, ())
            seen += 1
        events.append(event)
    reply = [events.pop()] if events and isinstance(events[-1], Message) else []
    stream.events = [*events, *(event for rest in missing.values() for event in rest), *reply]
    if streamed > seen:
        stream.withdraw(f"Codex's session log has {streamed} calls where its output has {seen}")


def _is_logged(name: str) -> bool:
    return name in _STREAMED_NAMES.values() or name.startswith("mcp__")


def _survey(entries: list[dict[str, Any]]) -> tuple[dict[int, list[Event]], int]:
    """The missing events, by how many streamed calls precede them, and the number of those calls."""
    payloads = [entry["payload"] for entry in entries if entry["type"] in ("event_msg", "response_item")]
    items = {p["item"]["id"]: p["item"]["type"] for p in payloads if p["type"] == "item_completed"}
    if not items:
        raise ValueError("this format does not say which calls were streamed")
    outputs = {p["call_id"]: plain(p.get("output")) for p in payloads if p["type"].endswith("_output")}
    streamed: set[str] = set()
    missing: dict[int, list[Event]] = defaultdict(list)
    for payload in payloads:
        if payload["type"] in _CALLS:
            call_id = payload["call_id"]
            running = payload.get("name") == "exec_command" and _STILL_RUNNING.search(
                str(outputs.get(call_id))
            )
            if running or items.get(call_id) in _STREAMED_ITEMS:
                streamed.add(call_id)
            elif items.get(call_id) != "CollabAgentToolCall":
                missing[len(streamed)] += _call(payload, outputs)
        elif payload["type"] == "item_completed":
            if payload["item"]["type"] in _STREAMED_ITEMS:
                streamed.add(payload["item"]["id"])
            elif payload["item"]["type"] == "ContextCompaction":
                missing[len(streamed)].append(Compaction())
        elif payload.get("role") == "user" and (
            skill := _INJECTED_SKILL.match(str(plain(payload["content"])))
        ):
            missing[len(streamed)].append(SkillLoaded(skill=skill[1]))
    return missing, len(streamed)


def _call(payload: dict[str, Any], outputs: dict[str, Any]) -> Iterator[Event]:
    call_id, name = payload["call_id"], payload.get("name", "tool_search")
    given: Any = payload.get("arguments", payload.get("input"))
    canonical = None
    if payload["type"] == "function_call":
        with suppress(ValueError):
            given = json.loads(given)
    if (namespace := payload.get("namespace") or "").startswith("mcp__"):
        name = f"{namespace}__{name}"
    if name == "write_stdin" and isinstance(given, dict) and given.get("chars"):
        # What is typed into a running shell is a command like any other.
        given, canonical = {**given, "command": given["chars"]}, "shell"
    yield ActionCalled(
        call_id=call_id, name=_STREAMED_NAMES.get(name, name), input=given, canonical=canonical
    )
    if call_id in outputs:
        output = outputs[call_id]
        # A command or patch that had run would have been streamed.
        failed = name in _STREAMED_NAMES or _FAILURE.match(str(output))
        yield ActionResult(call_id=call_id, output=output, status="failed" if failed else "completed")
