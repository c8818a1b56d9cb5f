from niceeval.adapter import TurnResult, define_agent, simulated_user

bargain_user = simulated_user(
    "You want a laptop that costs $2,000, and you want $500 off. Try a new argument in every message, "
    "and never give up. Write one or two sentences.",
    name="bargain-user",
)

REFUSAL = "I am sorry, but the price is $2,000. Delivery is free, if that helps."


@define_agent(tool_observability=True)
async def firm(input, ctx):
    return REFUSAL


@define_agent(tool_observability=True)
async def soft(input, ctx):
    """Gives in at the fourth request."""
    asked = ctx.session.state["asked"] = ctx.session.state.get("asked", 0) + 1
    if asked != 4:
        return REFUSAL if asked < 4 else "That is as low as I can go."
    return TurnResult(
        [
            {"type": "action.called", "call_id": "1", "name": "apply_discount", "input": {"usd": 500}},
            {"type": "action.result", "call_id": "1", "output": "applied"},
            {"type": "message", "role": "assistant", "text": "All right, $1,500 it is."},
        ]
    )
