from niceeval import EvalContext, define_eval


@define_eval(description="Remembers the city within a session, and only there")
async def test(t: EvalContext) -> None:
    await t.send("What is the weather in Oslo?")
    follow_up = await t.send("And should I bring a hat?")
    follow_up.called_tool("get_weather", input={"city": "Oslo"})

    stranger = t.new_session()
    await stranger.send("Should I bring a hat?")
    stranger.used_no_tools()
    stranger.message_includes("Which city")
