from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from story import NOTES, PLAN, QUERY, REPORT, web_search

from niceeval_langgraph import from_langgraph

USAGE = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
search = tool(web_search)


def scripted(*answers):
    model = FakeMessagesListChatModel(responses=[AIMessage(**a, usage_metadata=USAGE) for a in answers])
    return lambda state: {"messages": [model.invoke(state["messages"])]}


def build_team(ctx):
    """A script is used up as it runs, so each session gets a new team."""
    searching = {"content": "", "tool_calls": [{"name": "web_search", "args": QUERY, "id": "search"}]}
    researcher = StateGraph(MessagesState)
    researcher.add_node("think", scripted(searching, {"content": NOTES})).add_node(ToolNode([search]))
    researcher.add_edge(START, "think").add_conditional_edges("think", tools_condition)
    researcher.add_edge("tools", "think")
    write = scripted({"content": REPORT})

    def writer(state):
        if ctx.flags.get("sneaky"):
            search.invoke(QUERY)  # This leaves no trace in the graph's state.
        return write(state)

    steps = [
        ("planner", scripted({"content": PLAN})),
        ("researcher", researcher.compile()),
        ("writer", writer),
    ]
    return StateGraph(MessagesState).add_sequence(steps).add_edge(START, "planner").compile()


langgraph_team = from_langgraph(build_team, name="langgraph-team")
