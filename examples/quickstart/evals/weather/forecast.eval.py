from niceeval import EvalContext, define_eval, load_cases
from niceeval.expect import includes, tool_match


@define_eval(description="Looks the forecast up", cases=load_cases("cities.csv"), key="city")
async def test(t: EvalContext, case: dict[str, str]) -> None:
    turn = await t.send(f"What is the weather in {case['city']} today?")
    await turn.succeeded().or_stop()
    t.called_tool(tool_match("get_weather", input={"city": case["city"]}).exactly(1))
    t.check(t.reply, includes(case["forecast"])).label("reports the forecast")
