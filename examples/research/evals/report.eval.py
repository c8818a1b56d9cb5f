from niceeval import define_eval


@define_eval(description="The researcher searches, and the writer does not")
async def test(t):
    await t.send("Research the WebGPU ecosystem and write a one-page report.")

    t.succeeded()
    t.agent_order(["planner", "researcher", "writer"])
    t.handed_off(from_="researcher", to="writer")
    t.agent("researcher").called_tool("web_search")
    t.agent("writer").not_called_tool("web_search")
    t.agent("writer").message_includes("Sources")
