"""Pairs tool and subagent calls with their results."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from niceeval._model.events import EventData

CallStatus: TypeAlias = Literal["completed", "failed", "rejected", "pending"]

_RAW_NAMES = {
    "shell": "Bash bash exec_command command_execution local_shell shell_command run_shell_command",
    "file_read": "Read read_file fs.read fs_read",
    "file_write": "Write write_file fs.write fs_write",
    "file_edit": "Edit MultiEdit NotebookEdit edit_file apply_patch file_change fs.edit fs_edit",
    "web_fetch": "WebFetch web.fetch",
    "web_search": "WebSearch web.search",
    "glob": "Glob",
    "grep": "Grep",
}
CANONICAL_NAMES = {raw: canonical for canonical, names in _RAW_NAMES.items() for raw in names.split()}


class ToolCall(NamedTuple):
    """A tool or subagent call. `event` and `result_event` index the attempt's events."""

    call_id: str
    name: str
    canonical: str
    input: Any
    agent: str | None
    subagent: bool
    event: int
    status: CallStatus = "pending"
    output: Any = None
    result_event: int | None = None
    exit_code: int | None = None

    def __saveable__(self) -> dict[str, Any]:
        return self._asdict()


_call: Callable[[tuple[Any, ...]], ToolCall] = functools.partial(tuple.__new__, ToolCall)
_RESULT = ToolCall._fields.index("status")
# For each event that concerns a call: whether it is a subagent's, and whether it opens the call.
_ROLES = {
    "action.called": (False, True),
    "action.result": (False, False),
    "subagent.called": (True, True),
    "subagent.completed": (True, False),
}


class CallLog:
    """The calls of one session, in the order in which they were made."""

    __slots__ = ("_open", "calls")

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self._open: dict[tuple[bool, str], list[int]] = {}

    def add_turn(self, events: Iterable[EventData], first_event: int) -> tuple[list[ToolCall], str | None]:
        """Returns the calls made or settled in this turn, and the id of a result that has no call."""
        calls, opened = self.calls, self._open
        start = len(calls)
        settled: list[int] = []
        orphan = None
        for index, event in enumerate(events, first_event):
            if event["type"] not in _ROLES:
                continue
            subagent, opens = _ROLES[event["type"]]
            id = event["call_id"]
            waiting = opened.get((subagent, id))
            if opens:
                # An id reused in a later turn starts afresh; the older call stays pending.
                if not waiting or waiting[-1] < start:
                    waiting = opened[subagent, id] = []
                waiting.append(len(calls))
                name, given, agent = event["name"], event.get("input"), event.get("agent")
                canonical = event.get("canonical") or CANONICAL_NAMES.get(name, name)
                calls.append(
                    _call((id, name, canonical, given, agent, subagent, index, "pending", None, None, None))
                )
            elif waiting:
                position = waiting.pop(0)
                if not waiting:
                    del opened[subagent, id]
                result = event["status"], event.get("output"), index, event.get("exit_code")
                calls[position] = _call(calls[position][:_RESULT] + result)
                if position < start:
                    settled.append(position)
            else:
                orphan = id
        made = calls[start:]
        return [calls[position] for position in sorted(settled)] + made if settled else made, orphan
