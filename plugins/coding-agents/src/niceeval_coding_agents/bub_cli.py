"""How bub is configured, started and read. It prints no events, so `bub_plugin` does that for it."""

import json
import os
import re
from importlib.resources import files
from typing import Any, ClassVar

from pydantic import ConfigDict, TypeAdapter

from niceeval.adapter import Error, Event, SetupError, Usage, usage_from_openai
from niceeval_coding_agents.agent import KEY_ON_DESCRIPTOR, CodingAgent, Variable
from niceeval_coding_agents.problems import unconnected
from niceeval_coding_agents.stream import Ending, Stream

_EVENT: TypeAdapter[Event] = TypeAdapter(Event)
_OWN_FAULT = re.compile("max_steps_reached|Expected a function tool call")
_MCP_PACKAGE = "bub-mcp==0.3.1"
_INSTALL = """
for python in python3 python3.14 python3.13 python3.12 ''; do
    [ -n "$python" ] || { echo 'the image has no Python 3.12 or later; python:3.12 does' >&2; exit 1; }
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 12))' 2>/dev/null; then break; fi
done
"$python" -m venv "$prefix"
"$prefix/bin/python" -m pip install --quiet --no-cache-dir --disable-pip-version-check"""


class BubStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._usages: list[Usage | None] = []
        self._models: set[str] = set()

    def read(self, frame: dict[str, Any]) -> None:
        match frame["type"]:
            case "answered":
                self._usages.append(usage_from_openai(frame["usage"]))
                self._models.add(frame["model"])
            case "unconnected":
                raise unconnected(frame["server"])
            case "no_mcp":
                raise SetupError("the image's bub lacks bub-mcp. Install it there, or set version=.")
            case "broken":
                self.events.append(Error(message=frame["message"]))
                self._end(
                    Ending("failed" if _OWN_FAULT.search(frame["message"]) else "errored", frame["message"])
                )
            case "finished":
                self._end(self.ending or Ending("completed"))
            case "started":
                self.conversation = frame["session"]
            case _:
                self.events.append(_EVENT.validate_python(frame))

    def _end(self, ending: Ending) -> None:
        self.ending = ending
        # No one model's price is right for a mixture, so it gets a name that has none.
        self.model = "several" if len(self._models) > 1 else "".join(self._models).replace(":", "/", 1)
        counted = [dict(usage) for usage in self._usages if usage and usage.total_tokens is not None]
        # An unreadable line may have been one of the answers.
        if counted and len(counted) == len(self._usages) and not self.gap:
            names = counted[0].keys() - {"cost_usd"}
            self.usage = Usage(**{name: sum(usage[name] or 0 for usage in counted) for name in names})


class Bub(CodingAgent[BubStream]):
    model_config = ConfigDict(title="bub")
    program: ClassVar[str] = "bub"
    tested_version: ClassVar[str] = "0.5.1"
    base_url_variable: ClassVar[str] = "BUB_API_BASE"
    skills_folder: ClassVar[str] = "~/.agents/skills"
    launcher: ClassVar[str] = (
        'export PYTHONPATH="$0/plugin${{PYTHONPATH:+:$PYTHONPATH}}"; ' + KEY_ON_DESCRIPTOR
    )
    reports_running_totals: ClassVar[bool] = False

    name: str = "bub"
    api_key_env: Variable = "BUB_API_KEY"

    async def preflight(self, model: str | None) -> None:
        self._qualified(model or self.model)
        await super().preflight(model)

    def _qualified(self, model: str | None) -> str:
        # Left to itself, bub would send the key to a provider of its own choosing.
        if not (parts := re.fullmatch(r"([\w-]+)[:/](.+)", model or "")):
            raise SetupError(f'{self.name} needs a model with its provider, as in model="openai/gpt-5.5".')
        return f"{parts[1]}:{parts[2]}"

    def install_script(self, version: str) -> str:
        return f"{_INSTALL} bub=={version} {_MCP_PACKAGE if self.mcp_servers else ''}"

    def files(self) -> dict[str, str]:
        metadata = "plugin/niceeval_bub-0.dist-info"
        return {
            "plugin/niceeval_bub.py": files(__package__).joinpath("bub_plugin.py").read_text("utf-8"),
            "plugin/settings.json": json.dumps({"instructions": self.instructions, "mcp": self.servers}),
            f"{metadata}/METADATA": "Metadata-Version: 2.1\nName: niceeval-bub\nVersion: 0\n",
            f"{metadata}/entry_points.txt": "[bub]\nniceeval = niceeval_bub:Plugin\n",
        }

    def arguments(self, folder: str, model: str | None, conversation: str | None) -> list[str]:
        return ["run", "--session-id", conversation or f"cli:{os.urandom(8).hex()}", *self.args]

    def environment(self, folder: str, model: str | None) -> dict[str, str]:
        return {
            **({"BUB_API_BASE": self.endpoint} if self.endpoint else {}),
            "BUB_MODEL": self._qualified(model),
            "BUB_HOME": f"{folder}/home",
            # With the usual comma, a prompt that began with one would be run as a shell command.
            "BUB_COMMAND_PREFIX": "\x01",
            # The workspace's .env is part of the task, and could redirect the key.
            "PYTHON_DOTENV_DISABLED": "1",
        }

    def new_stream(self) -> BubStream:
        return BubStream()
