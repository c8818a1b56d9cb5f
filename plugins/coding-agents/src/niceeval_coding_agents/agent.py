"""What the three agents share: installation, the gateway, and one run of the CLI for each turn."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, ParamSpec, Self, TypeVar

from niceeval.adapter import (
    Agent,
    AgentContext,
    ReplyCut,
    SetupError,
    TurnInput,
    TurnResult,
    define_sandbox_agent,
)
from niceeval.plugin import StashKey, guessed_secret
from niceeval.sandbox import CommandResult, FunctionStep, ModelGateway, Sandbox, check_gateway, open_gateway
from niceeval_coding_agents.options import CodingAgentOptions, server_of_task
from niceeval_coding_agents.problems import TOO_LONG, AgentCrashed, problem
from niceeval_coding_agents.settings import secret_in, without_secrets
from niceeval_coding_agents.spending import Spent
from niceeval_coding_agents.stream import Ending, Stream, Unusable
from niceeval_coding_agents.supplies import CHECKSUM, add_skill, add_skills_of_task, attach

P = ParamSpec("P")
S = TypeVar("S", bound=Stream)
_GATEWAY = StashKey[ModelGateway]()
_NOT_FOUND = 127
_VERSION = re.compile(r"\d+\.\d+[\w.+-]*")
_VERSION_SECONDS = 60
# A process's first environment stays readable in /proc, so the key leaves it before the CLI starts.
KEY_ON_DESCRIPTOR = '_ne_key=${variable}; unset {variable}; exec "$@" 3<<END\n$_ne_key\nEND\n'


class Launch(NamedTuple):
    """What one run of a CLI depends on, besides the agent's options."""

    folder: str
    """The agent's own, in the sandbox."""
    model: str | None
    is_isolated: bool
    """If so, the sandbox is the boundary, and the CLI's own guards are off."""
    base_url: str | None = None
    """The model server or the gateway, as the sandbox reaches it."""
    conversation: str | None = None


class CodingAgent(CodingAgentOptions, ABC, Generic[S]):
    program: ClassVar[str]
    tested_version: ClassVar[str]
    base_url_variable: ClassVar[str]
    skills_folder: ClassVar[str]
    launcher: ClassVar[str] = KEY_ON_DESCRIPTOR
    """Shell code that starts `"$@"`. `$0` is the agent's folder, and `{variable}` holds the key."""
    ask_version: ClassVar[str] = 'exec "$1" --version'
    """Shell code that prints the version of the program `$1`. `$0` is the agent's folder."""

    @abstractmethod
    async def install(self, sandbox: Sandbox, version: str, prefix: str) -> CommandResult:
        """Leaves the program in `prefix/bin`."""

    @abstractmethod
    def default_endpoint(self, model: str | None) -> str:
        """The model server that the CLI would choose by itself."""

    @abstractmethod
    def files(self, launch: Launch) -> dict[str, str]:
        """The configuration, by path within the agent's folder."""

    @abstractmethod
    def arguments(self, launch: Launch) -> list[str]: ...

    @abstractmethod
    def environment(self, launch: Launch) -> dict[str, str]: ...

    @abstractmethod
    def new_stream(self, prompt: str) -> S: ...

    @abstractmethod
    def spending(self, stream: S, state: dict[str, Any], model: str | None) -> list[Spent]:
        """What the CLI says that this turn used, if it does. `state` lasts for the conversation."""

    async def other_state(self, sandbox: Sandbox) -> list[str]:
        """Where the CLI keeps files of its own outside the agent's folder. A replay can do without them."""
        return []

    def diagnose(self, stderr: str) -> None:
        """Raises `SetupError` if this says why no attempt could start."""

    async def complete(self, stream: S, ctx: AgentContext, folder: str) -> None:
        """Adds what the stream leaves out, once it has ended."""

    @property
    def endpoint(self) -> str | None:
        variable = self.base_url_variable
        return self.env.get(variable) or self.base_url or os.environ.get(variable) or None

    @property
    def servers(self) -> dict[str, dict[str, Any]]:
        return {name: server.model_dump(exclude_defaults=True) for name, server in self.mcp_servers.items()}

    def as_agent(self) -> Agent:
        version = self.version or self.tested_version
        needs = [self.program, version, bool(self.version), self.gateway]
        install = FunctionStep(self._install, key=str(needs))
        return define_sandbox_agent(
            self._send,
            name=self.name,
            tool_observability=True,
            agent_observability=True,
            settings=self._settings(),
            preflight=self.preflight,
            setup=self._configure,
            needs_isolation=not self.allow_unisolated,
            sandbox_setup=[install],
        )

    def _settings(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", exclude={"name", "api_key_env", "allow_unisolated"})
        return {"program": self.program, **without_secrets(options), "base_url": self.endpoint}

    async def preflight(self, model: str | None) -> None:
        self._key()

    def _key(self) -> str:
        if key := os.environ.get(self.api_key_env, "").strip():
            return key
        raise SetupError(
            f"{self.name} needs a key, and {self.api_key_env} is not set. "
            "Export it or put it in .env, or name another variable with api_key_env=."
        )

    async def _folder(self, sandbox: Sandbox) -> str:
        # The default diff_ignore has .cache, which matters where HOME is the working directory.
        return f"{await sandbox.home()}/.cache/niceeval/{self.program}"

    async def _program(self, sandbox: Sandbox, folder: str) -> str:
        installed = f"{folder}/install/bin/{self.program}"
        return installed if await sandbox.exists(installed) else self.program

    async def _install(self, sandbox: Sandbox) -> None:
        if self.gateway:
            await check_gateway(sandbox)
        if not self.version and (await sandbox.run_shell(f"command -v {self.program}")).exit_code == 0:
            return
        prefix = f"{await self._folder(sandbox)}/install"
        result = await self.install(sandbox, self.version or self.tested_version, prefix)
        if result.exit_code == 0:
            result = await sandbox.run_command(f"{prefix}/bin/{self.program}", ["--help"], cwd=prefix)
        if result.exit_code != 0:
            raise SetupError(
                f"{self.program} could not be installed in the sandbox. Use an image that has it on its "
                f"PATH, or mend this:\n{result.tail(8)}"
            )

    def _equipped(self, sandbox: Sandbox) -> Self:
        """This agent, with the task's MCP servers too."""
        servers = {server["name"]: server_of_task(server) for server in sandbox.equipment.mcp_servers}
        return self.model_copy(update={"mcp_servers": {**self.mcp_servers, **servers}}) if servers else self

    async def _launch(self, ctx: AgentContext) -> Launch:
        return Launch(await self._folder(ctx.sandbox), ctx.model or self.model, ctx.sandbox.isolates)

    async def _configure(self, ctx: AgentContext) -> None:
        """Runs in each attempt: a snapshot must hold no server's token, and skills change often."""
        sandbox: Sandbox = ctx.sandbox
        # An opponent has not been through the experiment's own check.
        if not (sandbox.isolates or self.allow_unisolated):
            raise SetupError(f"{self.name} needs a sandbox that isolates, or allow_unisolated=True.")
        for settings in (self.env, *({**s.env, **s.headers} for s in self.mcp_servers.values())):
            for name, value in settings.items():
                for secret in guessed_secret(name, secret_in(name, value) or ""):
                    ctx.add_secret(name, secret)
        launch = await self._launch(ctx)
        ctx.report_version(self.name, await self._version(sandbox, launch))
        files = self._equipped(sandbox).files(launch)
        await sandbox.write_files({f"{launch.folder}/{path}": text for path, text in files.items()})
        skills = self.skills_folder.format(folder=launch.folder, home=await sandbox.home())
        for path in (skills, *await self.other_state(sandbox)):
            await sandbox.keeps_state_in(path)
        await add_skills_of_task(sandbox, skills)
        for skill in map(Path, self.skills):
            ctx.report_version(f"{self.name}'s skill {skill.name}", await add_skill(sandbox, skill, skills))

    async def _version(self, sandbox: Sandbox, launch: Launch) -> str:
        """What the program says its version is. One that does not say is known by its checksum."""
        program = await self._program(sandbox, launch.folder)
        said = await sandbox.run_command(
            "sh",
            ["-c", self.ask_version, launch.folder, program],
            env={**self.environment(launch), **self.env},
            timeout=_VERSION_SECONDS,
        )
        if said.exit_code == 0 and (version := _VERSION.search(said.stdout_kept)):
            return version[0]
        digest = await sandbox.run_command("sh", ["-c", f'{CHECKSUM} <"$(command -v "$0")"', program])
        return f"unknown, with the checksum {digest.stdout_kept.partition(' ')[0]}"

    async def _send(self, input: TurnInput, ctx: AgentContext) -> TurnResult:
        return await self._equipped(ctx.sandbox)._take_turn(input, ctx)

    async def _take_turn(self, input: TurnInput, ctx: AgentContext) -> TurnResult:
        state, launch = ctx.session.state, await self._launch(ctx)
        gateway = await self._gateway_of(ctx, launch.model) if self.gateway else None
        base_url = gateway.url if gateway else self.endpoint
        launch = launch._replace(base_url=base_url, conversation=state.get("conversation"))
        prompt = input.text + await attach(input, ctx.sandbox, launch.folder)
        stream = self.new_stream(prompt)
        try:
            async with gateway.serving(ctx) if gateway else nullcontext():
                key = gateway.token if gateway else self._key()
                result = await self._run(ctx.sandbox, launch, key, prompt, stream)
                # In here, since the program's own account of a fault says more than the gateway's.
                stream.ending = self._ending(stream, result)
            await self.complete(stream, ctx, launch.folder)
        except Unusable as error:
            raise problem(self.name, str(error), self.api_key_env) from None
        finally:
            # Also when the agent is stopped, which keeps what happened so far.
            ctx.emit(*stream.events)
            if stream.conversation:
                state["conversation"] = stream.conversation
            stated = self.spending(stream, state, launch.model)
            for spent in [] if gateway and gateway.requests else stated:
                ctx.report_usage(spent.usage, spent.model)
        state.setdefault("conversation", "")
        if stream.ending.status == "cut":
            ctx.emit(ReplyCut(reason=stream.ending.reason))
        return TurnResult(incomplete=stream.gap)

    async def _gateway_of(self, ctx: AgentContext, model: str | None) -> ModelGateway:
        if _GATEWAY not in ctx.session.stash:
            endpoint, priced_as = (
                self.endpoint or self.default_endpoint(model),
                model and model.replace(":", "/", 1),
            )
            gateway = await open_gateway(ctx, base_url=endpoint, key=self._key(), model=priced_as)
            ctx.session.stash[_GATEWAY] = gateway
        return ctx.session.stash[_GATEWAY]

    async def _run(self, sandbox: Sandbox, launch: Launch, key: str, prompt: str, stream: S) -> CommandResult:
        if launch.conversation == "":
            raise AgentCrashed(f"{self.name} never named its conversation, so it cannot be resumed")
        own = {name: value for name, value in self.env.items() if name != self.base_url_variable}
        return await sandbox.run_command(
            "sh",
            [
                *("-c", self.launcher.format(variable=self.api_key_env), launch.folder),
                await self._program(sandbox, launch.folder),
                *self.arguments(launch),
            ],
            env={**self.environment(launch), **own},
            secrets={self.api_key_env: key},
            stdin=prompt,
            on_line=stream.feed,
        )

    def _ending(self, stream: S, result: CommandResult) -> Ending:
        if stream.ending is None:
            # Whole lines, because half a secret would escape redaction.
            said = "\n".join(result.stderr_kept.strip().split("\n")[-10:])
            self.diagnose(said)
            if result.exit_code == _NOT_FOUND:
                raise SetupError(f"{self.program} cannot start. Put it on the image's PATH.\n{said}")
            raise AgentCrashed(
                f"{self.name} exited with {result.exit_code} before the end of its turn\n{said}".strip()
            )
        if stream.ending.status != "errored":
            return stream.ending
        if TOO_LONG.search(stream.ending.reason):
            return Ending("cut", stream.ending.reason)
        raise Unusable(stream.ending.reason)


def factory_of(options: Callable[P, CodingAgent[Any]]) -> Callable[P, Agent]:
    """Gives a factory the signature of its options, for type checkers."""
    return lambda *args, **given: options(*args, **given).as_agent()
