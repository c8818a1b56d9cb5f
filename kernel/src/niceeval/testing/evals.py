"""For testing evals themselves: does this one fail the agent that it should?"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack

import anyio

from niceeval._authoring.definitions import Config, EvalDefinition, Experiment
from niceeval._authoring.stage import Services, Stage
from niceeval._authoring.state import AttemptState
from niceeval._hooks.agents import Agent, AgentContext, AgentOptions, TurnInput, TurnResult, define_agent
from niceeval._hooks.registry import active_registry
from niceeval._model.codec import freeze
from niceeval._model.errors import NiceEvalError
from niceeval._model.records import AttemptRecord
from niceeval._running.attempt import run_attempt
from niceeval._running.discovery import NO_CASE, Eval
from niceeval._running.plan import Arm, Request
from niceeval._running.record import build_record
from niceeval._support.sources import ProjectFiles


def scripted_agent(
    *turns: str | TurnResult | Mapping[str, Any] | Exception, **options: Unpack[AgentOptions]
) -> Agent:
    """Gives each session these turns in order, and raises one that is an exception.

    A script lists everything that it does, so it makes both promises unless told otherwise.
    """

    async def send(input: TurnInput, ctx: AgentContext) -> object:
        turn = next(ctx.session.state.setdefault("script", iter(turns)), None)
        if turn is None:
            raise NiceEvalError(f"the script has {len(turns)} turns, and the eval sent more")
        if isinstance(turn, Exception):
            raise turn
        return turn

    defaults: AgentOptions = {"name": "scripted", "tool_observability": True, "agent_observability": True}
    return define_agent(send, **(defaults | options))


def run_eval(
    definition: EvalDefinition, agent: Agent, *, case: Any = NO_CASE, model: str | None = None
) -> AttemptRecord:
    """Runs one attempt in this process, with no sandbox or judge, and returns its record unsaved."""
    registry = active_registry()
    found = Eval(definition.fn.__name__, definition, case, f"{definition.fn.__name__}:1")

    async def run() -> AttemptRecord:
        config = Config()
        services = Services(
            config, registry, ProjectFiles(Path.cwd()), lambda spec: registry.create("agents", spec)
        )
        stage = Stage(
            "test", services, agent=agent, model=model, flags={}, judge=None, sandbox=None, strict=False
        )
        timeout = definition.settings.timeout or config.timeout
        attempt = AttemptState(stage, found.id, 0, found.source, definition.scored, timeout)
        try:
            await run_attempt(attempt, found)
        finally:
            await services.close()
        arm = Arm(stage, stage.id, Experiment(), Request(stage.id))
        return freeze(build_record(attempt, arm, found), attempt.redactor).record

    return anyio.run(run)
