import os

from niceeval.adapter import AgentContext, TurnInput, TurnResult, define_agent, from_openai_messages


@define_agent(name="weather-bot", tool_observability=True)
async def weather_bot(input: TurnInput, ctx: AgentContext) -> TurnResult:
    request = {"session": ctx.session.id, "message": input.text}
    response = await ctx.http.post(f"{os.environ['AGENT_URL']}/chat", json=request)
    return TurnResult(events=from_openai_messages(response.raise_for_status().json()["new_messages"]))
