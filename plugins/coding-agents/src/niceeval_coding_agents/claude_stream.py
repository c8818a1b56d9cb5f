"""Reads `claude --print --output-format stream-json`."""

import re
from collections.abc import Collection
from typing import Any

from niceeval.adapter import (
    ActionCalled,
    ActionResult,
    Compaction,
    Error,
    Message,
    SkillLoaded,
    SubagentCalled,
    SubagentCompleted,
    Thinking,
    Usage,
)
from niceeval_coding_agents.problems import unconnected
from niceeval_coding_agents.stream import Ending, Stream, Unusable, plain

_DELEGATES = ("Agent", "Task")
_EXIT_CODE = re.compile(r"Exit code (\d+)")
_COUNTS = {
    "input_tokens": "inputTokens",
    "cache_read_tokens": "cacheReadInputTokens",
    "cache_write_tokens": "cacheCreationInputTokens",
    "output_tokens": "outputTokens",
}


class ClaudeStream(Stream):
    def __init__(self, mcp_servers: Collection[str] = ()) -> None:
        super().__init__()
        self._mcp_servers = mcp_servers
        self._calls: dict[str, ActionCalled | SubagentCalled] = {}
        self._denied: set[str] = set()
        self._api_error = ""

    def read(self, frame: dict[str, Any]) -> None:
        self.conversation = frame.get("session_id", self.conversation)
        match frame["type"]:
            case "system":
                self._system(frame)
            case "assistant":
                # Background work can follow a result, and then needs a result of its own.
                self.ending = None
                self._assistant(frame)
            case "user" if not isinstance(blocks := frame["message"]["content"], str):
                for block in blocks:
                    if block["type"] == "tool_result":
                        self._tool_result(block, frame.get("tool_use_result"))
            case "result":
                self._result(frame)

    def _system(self, frame: dict[str, Any]) -> None:
        match frame["subtype"]:
            case "init":
                self.model = frame.get("model")
                for server in frame.get("mcp_servers", ()):
                    if server["name"] in self._mcp_servers and server["status"] in ("failed", "needs-auth"):
                        raise unconnected(server["name"])
            case "api_retry" if frame.get("error_status") == 401:
                # It would go on retrying for minutes.
                raise Unusable(f"HTTP 401 {frame.get('error')}")
            case "permission_denied":
                self._denied.add(frame["tool_use_id"])
            case "compact_boundary":
                self.events.append(Compaction(reason=frame.get("compact_metadata", {}).get("trigger")))

    def _author(self, frame: dict[str, Any]) -> str | None:
        if not (parent := frame.get("parent_tool_use_id")):
            return None
        call = self._calls.get(parent)
        return call.name if isinstance(call, SubagentCalled) else frame.get("subagent_type") or "subagent"

    def _assistant(self, frame: dict[str, Any]) -> None:
        agent, blocks = self._author(frame), frame["message"]["content"]
        if frame.get("error"):
            # The CLI words an API error as the assistant's reply, which must never be graded.
            self._api_error = frame["error"]
            self.events.append(Error(message=plain(blocks), agent=agent))
            return
        for block in blocks:
            match block["type"]:
                case "text":
                    self.events.append(Message(text=block["text"], agent=agent))
                case "thinking":
                    self.events.append(Thinking(text=block["thinking"], agent=agent))
                case "tool_use":
                    self._tool_use(block, agent)
                case kind if kind != "redacted_thinking":
                    self.withdraw(f"Claude Code printed a block of the unknown type {kind!r}")

    def _tool_use(self, block: dict[str, Any], agent: str | None) -> None:
        call_id, name, given = block["id"], block["name"], block["input"]
        call: ActionCalled | SubagentCalled
        if name in _DELEGATES:
            name = given.get("subagent_type") or "general-purpose"
            call = SubagentCalled(call_id=call_id, name=name, input=given, agent=agent)
        else:
            call = ActionCalled(call_id=call_id, name=name, input=given, agent=agent)
        self._calls[call_id] = call
        self.events.append(call)

    def _tool_result(self, block: dict[str, Any], details: Any) -> None:
        call, output = self._calls[block["tool_use_id"]], plain(block.get("content"))
        failed = bool(block.get("is_error"))
        status = "rejected" if call.call_id in self._denied else "failed" if failed else "completed"
        result: dict[str, Any] = {"call_id": call.call_id, "status": status, "agent": call.agent}
        details = details if isinstance(details, dict) else None
        if isinstance(call, SubagentCalled):
            # The details have the subagent's report without the CLI's framing.
            report = plain(details["content"]) if details and "content" in details else output
            self.events.append(SubagentCompleted(output=report, **result))
            return
        exit_code = _exit_code(failed, output, details) if call.name == "Bash" else None
        self.events.append(ActionResult(output=output, exit_code=exit_code, **result))
        if call.name == "Skill" and not failed:
            self.events.append(SkillLoaded(skill=call.input["skill"], agent=call.agent))
        if call.name == "Workflow" and not failed:
            self.withdraw("Claude Code ran a workflow, whose agents' calls may not be in its output")

    def _result(self, frame: dict[str, Any]) -> None:
        reason = frame.get("result") or "; ".join(frame.get("errors", ())) or frame["subtype"]
        if frame["subtype"].startswith("error_max_"):
            self.events.append(Error(message=reason))
            self.ending = Ending("failed")
        elif frame["is_error"]:
            status = f"HTTP {frame['api_error_status']}" if frame.get("api_error_status") else ""
            self.ending = Ending("errored", " ".join(filter(None, (status, self._api_error, reason))))
        else:
            self.ending = Ending("completed")
        # Each frame repeats a partial usage, and the result's own `usage` leaves out subagents.
        if models := frame["modelUsage"]:
            counts = {ours: sum(used[theirs] for used in models.values()) for ours, theirs in _COUNTS.items()}
            guessed = any(used.get("costBasis") == "unknown" for used in models.values())
            self.usage = Usage(**counts, cost_usd=None if guessed else frame["total_cost_usd"])


def _exit_code(failed: bool, output: Any, details: dict[str, Any] | None) -> int | None:
    if failed:
        stated = _EXIT_CODE.match(str(output))
        return int(stated[1]) if stated else None
    # No error is not always 0: the CLI forgives grep's 1, for example, and says so in the details.
    doubts = ("returnCodeInterpretation", "backgroundTaskId", "interrupted")
    return 0 if details and not any(map(details.get, doubts)) else None
