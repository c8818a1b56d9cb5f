from script import call, plan

from niceeval import define_eval


@define_eval
async def external_call(t):
    await t.send(plan(call("ask_user", question="Where?"), "done"))
    await t.respond(t.require_input_request(action="ask_user"), text="Oslo")
    t.called_tool("ask_user", output="Oslo", status="completed")
    t.max_tool_calls(1)


@define_eval
async def unknown_tool(t):
    await t.send(plan(call("invented"), "done"))
    t.called_tool("invented", status="failed")


@define_eval
async def output_function(t):
    await t.send(plan('{"query": "x"}'))
    t.called_tool("search", output="found x")
    t.max_tool_calls(1)


@define_eval
async def slow_tool(t):
    await t.send(plan(call("slow"), "done"))
    t.called_tool("slow", status="failed")
