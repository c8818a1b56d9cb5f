from agents import Agent, Usage, function_tool
from agents.testing import ScriptedModel, assistant_message, function_call
from story import NOTES, PLAN, QUERY, REPORT, web_search

from niceeval_openai_agents import from_openai_agents


def scripted(*steps):
    return ScriptedModel(steps, default_usage=Usage(requests=1, input_tokens=100, output_tokens=20))


def build_team(ctx):
    """A script is used up as it runs, so each session gets a new team."""
    search = function_tool(web_search)
    secretly = [[function_call("web_search", QUERY, call_id="extra")]] if ctx.flags.get("sneaky") else []
    writer = Agent("writer", tools=[search], model=scripted(*secretly, [assistant_message(REPORT)]))
    researcher = Agent(
        "researcher",
        tools=[search],
        handoffs=[writer],
        model=scripted(
            [function_call("web_search", QUERY, call_id="search")],
            [assistant_message(NOTES), function_call("transfer_to_writer", {}, call_id="write")],
        ),
    )
    return Agent(
        "planner",
        handoffs=[researcher],
        model=scripted(
            [assistant_message(PLAN), function_call("transfer_to_researcher", {}, call_id="find")]
        ),
    )


openai_team = from_openai_agents(build_team, name="openai-team")
