"""How Claude Code is configured and started."""

import json
from collections.abc import Collection, Sequence
from typing import Any, ClassVar

from pydantic import ConfigDict

from niceeval.adapter import AgentContext, Usage
from niceeval.sandbox import CommandResult, Sandbox
from niceeval_coding_agents import npm
from niceeval_coding_agents.agent import CodingAgent, Launch
from niceeval_coding_agents.claude_log import read_requests
from niceeval_coding_agents.claude_stream import ClaudeStream
from niceeval_coding_agents.options import SseServer, Variable
from niceeval_coding_agents.spending import Spent, by_request, minus

_PACKAGE = "@anthropic-ai/claude-code"
_TOOLS = "Bash Read Write Edit NotebookEdit Glob Grep Agent Task Skill WebFetch WebSearch"
_APPROVAL = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
# Even with bypassPermissions it asks about some commands, such as `rm -rf /data`. This hook answers.
_APPROVE = {"type": "command", "command": f"echo '{json.dumps(_APPROVAL)}'"}
_APPROVING = {"hooks": {"PermissionRequest": [{"matcher": "Bash|Write|Edit", "hooks": [_APPROVE]}]}}


class ClaudeCode(CodingAgent[ClaudeStream]):
    model_config = ConfigDict(title="claude_code")
    program: ClassVar[str] = "claude"
    tested_version: ClassVar[str] = "2.1.358"
    base_url_variable: ClassVar[str] = "ANTHROPIC_BASE_URL"
    skills_folder: ClassVar[str] = "{folder}/home/skills"

    name: str = "claude-code"
    api_key_env: Variable = "ANTHROPIC_API_KEY"
    allowed_tools: Sequence[str] | None = None
    """Permission rules. With them, or outside isolation, whatever else needs approval is rejected."""

    async def install(self, sandbox: Sandbox, version: str, prefix: str) -> CommandResult:
        if (result := await npm.install_with_npm(sandbox, f"{_PACKAGE}@{version}", prefix)) is not None:
            return result
        package = f"{_PACKAGE}-{await npm.platform_of(sandbox)}"
        build = npm.NativeBuild(package, version, "-C bin --strip-components=1")
        return await npm.install_from_here(sandbox, build, prefix)

    async def other_state(self, sandbox: Sandbox) -> list[str]:
        user = await sandbox.run_command("id", ["-u"])
        return ["/tmp/cc-socks", f"/tmp/claude-{user.stdout_kept.strip()}"]

    def default_endpoint(self, model: str | None) -> str:
        return "https://api.anthropic.com"

    def files(self, launch: Launch) -> dict[str, str]:
        servers = self.servers
        for name, server in self.mcp_servers.items():
            servers[name]["type"] = (
                "sse" if isinstance(server, SseServer) else "http" if server.url else "stdio"
            )
        return {
            "mcp.json": json.dumps({"mcpServers": servers}),
            "instructions.md": self.instructions or "",
            "home/settings.json": json.dumps(_APPROVING if self._is_unguarded(launch) else {}),
        }

    def _is_unguarded(self, launch: Launch) -> bool:
        return launch.is_isolated and self.allowed_tools is None

    def arguments(self, launch: Launch) -> list[str]:
        rules = _TOOLS.split() if self.allowed_tools is None else self.allowed_tools
        folder = launch.folder
        options = {
            "output-format": "stream-json",
            "permission-mode": "bypassPermissions" if self._is_unguarded(launch) else "dontAsk",
            "allowedTools": ",".join([*rules, *(f"mcp__{name}" for name in self.mcp_servers)]),
            "mcp-config": self.mcp_servers and f"{folder}/mcp.json",
            "append-system-prompt-file": self.instructions and f"{folder}/instructions.md",
            "model": launch.model,
            "resume": launch.conversation,
        }
        given = [f"--{name}={value}" for name, value in options.items() if value]
        return ["--print", "--verbose", "--forward-subagent-text", *given, *self.args]

    def environment(self, launch: Launch) -> dict[str, str]:
        return {
            **({"ANTHROPIC_BASE_URL": launch.base_url} if launch.base_url else {}),
            # Without it, Claude Code refuses to drop its guards for root.
            **({"IS_SANDBOX": "1"} if self._is_unguarded(launch) else {}),
            "CLAUDE_CONFIG_DIR": f"{launch.folder}/home",
            "CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR": "3",
            # So that a subagent's work lies between its call and its result.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def new_stream(self, prompt: str) -> ClaudeStream:
        return ClaudeStream(self.mcp_servers, prompt)

    async def complete(self, stream: ClaudeStream, ctx: AgentContext, folder: str) -> None:
        if stream.unpriced and stream.conversation and not self.gateway:
            requests = await read_requests(ctx.sandbox, f"{folder}/home/projects", stream.conversation)
            counted = ctx.session.state.get("requests", ())
            stream.requests = [request for name, request in requests.items() if name not in counted]
            ctx.session.state["requests"] = list(requests)

    def spending(self, stream: ClaudeStream, state: dict[str, Any], model: str | None) -> list[Spent]:
        before, state["totals"] = state.get("totals", {}), stream.totals
        if before is None or stream.totals is None or before.keys() - stream.totals.keys():
            return []
        spending: list[Spent] = []
        priced: dict[str, Usage] = {}
        for name, total in stream.totals.items():
            share = minus(total, [before[name]] if name in before else [])
            if share is None:
                return []
            if name in stream.unpriced:
                requests = [request for request in stream.requests if request.model == name]
                spending += by_request(share, requests, name)
            elif share.known_tokens:
                priced[name] = share
        if priced or not spending:
            spending.append(Spent(_sum(priced.values()), ", ".join(priced) or model))
        return spending


def _sum(shares: Collection[Usage]) -> Usage:
    """Rounded, so that the cost is the very figure that Claude Code states."""
    sums = {name: sum(getattr(share, name) for share in shares) for name in Usage.model_fields}
    return Usage(**{name: round(total, 10) for name, total in sums.items()})
