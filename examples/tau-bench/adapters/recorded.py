from recordings import TRIALS

from niceeval.adapter import AgentContext, TurnInput, TurnResult, define_agent, from_openai_messages


@define_agent(name="gpt-4o-recorded", tool_observability=True)
async def recorded(input: TurnInput, ctx: AgentContext) -> TurnResult:
    trial = TRIALS[int(ctx.eval_id.rpartition("/")[2]), ctx.attempt]
    index = ctx.session.state["turn"] = ctx.session.state.get("turn", -1) + 1
    turn = trial.turns[index]
    if input.text != turn.prompt:
        raise ValueError(f"turn {index} was recorded for another input")
    last = index == len(trial.turns) - 1
    return TurnResult(from_openai_messages(turn.answers), data={"reward": trial.reward} if last else None)
