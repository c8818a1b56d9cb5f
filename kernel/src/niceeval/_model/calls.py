"""Pairs tool and subagent calls with their results."""

from collections import deque
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from niceeval._model.events import Event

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
    output: Any
    status: CallStatus
    agent: str | None
    subagent: bool
    event: int
    result_event: int | None = None
    exit_code: int | None = None

    def __saveable__(self) -> dict[str, Any]:
        return self._asdict()


class CallLog:
    """The calls of one session, in the order in which they were made."""

    __slots__ = ("_open", "calls")

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self._open: dict[tuple[bool, str], deque[int]] = {}

    def add_turn(self, events: Iterable[Event], first_event: int) -> tuple[list[ToolCall], str | None]:
        """Returns the calls made or settled in this turn, and the id of a result that has no call."""
        calls, opened = self.calls, self._open
        start = len(calls)
        settled: list[int] = []
        orphan = None
        for index, event in enumerate(events, first_event):
            if event.type == "action.called" or event.type == "subagent.called":
                subagent = event.type == "subagent.called"
                waiting = opened.get((subagent, event.call_id))
                # An id reused in a later turn starts afresh; the older call stays pending.
                if not waiting or waiting[-1] < start:
                    waiting = opened[subagent, event.call_id] = deque()
                waiting.append(len(calls))
                name = event.name
                canonical = event.__dict__.get("canonical") or CANONICAL_NAMES.get(name, name)
                calls.append(
                    ToolCall(
                        event.call_id,
                        name,
                        canonical,
                        event.input,
                        None,
                        "pending",
                        event.agent,
                        subagent,
                        index,
                    )
                )
            elif event.type == "action.result" or event.type == "subagent.completed":
                key = (event.type == "subagent.completed", event.call_id)
                waiting = opened.get(key)
                if not waiting:
                    orphan = event.call_id
                    continue
                position = waiting.popleft()
                if not waiting:
                    del opened[key]
                call = calls[position]
                calls[position] = ToolCall(
                    *call[:4], event.output, event.status, *call[6:9], index, event.__dict__.get("exit_code")
                )
                if position < start:
                    settled.append(position)
        made = calls[start:]
        return [calls[position] for position in sorted(settled)] + made if settled else made, orphan
