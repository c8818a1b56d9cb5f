"""The three framework plugins, on the real SDKs with scripted models.

The checks are the evals in frameworks_project/. The SDKs import slowly, so they share few runs.
"""

import json
import shutil
from importlib.util import find_spec

import pytest

from harness import REPO, Project, serve

for module in ("niceeval_openai_agents", "niceeval_langgraph", "niceeval_pydantic_ai", "langchain", "mcp"):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed", allow_module_level=True)

FRAMEWORKS = ["openai-agents", "langgraph", "pydantic-ai"]
# What is meant not to pass, and the words that must explain it.
ERRORED = {
    "common/misspelt": "no agent named 'dsek' has appeared",
    "common/crash": "the model is down",
    "common/unanswered": "Answer with respond(...)",
    "graphs/remote": "runs a remote graph",
    "graphs/opaque": "no LangChain model or tool ran",
    "together/fixed_model": "but the graph used small",
    "together/no_messages": "input=lambda turn",
}


def new_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("frameworks") / "project")
    shutil.copytree(REPO / "tests" / "frameworks_project", project.root, dirs_exist_ok=True)
    return project


def test_every_eval_has_its_verdict_and_nothing_is_uploaded(tmp_path_factory):
    project = new_project(tmp_path_factory)
    with serve(lambda request: {}) as langsmith:
        env = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_ENDPOINT": langsmith.url,
            "LANGSMITH_API_KEY": "dummy-key",
        }
        outcome = project.run("exp", "together", env=env, code=1)
    assert langsmith.requests == []
    attempts = project.attempts()
    assert len(attempts) == 84, outcome.output
    for attempt in attempts:
        words = ERRORED.get(attempt["eval"]) or ERRORED.get(attempt["experiment"])
        assert attempt["verdict"] == ("errored" if words else "passed"), outcome.output
        assert (words or "") in json.dumps(attempt), attempt
    [opaque] = [attempt for attempt in attempts if attempt["eval"] == "graphs/opaque"]
    assert [assertion["outcome"] for assertion in opaque["assertions"]] == ["unavailable"] * 2
    assert project.run("show", "common/crash").stdout.count('search({"query": "x"})') == len(FRAMEWORKS)


def test_a_bare_thread_withdraws_the_promise_and_a_timeout_keeps_the_events(tmp_path_factory):
    project = new_project(tmp_path_factory)
    project.run("exp", "alone", code=1)
    attempts = project.attempts()
    assert [attempt["verdict"] for attempt in attempts] == ["errored"] * 2 * len(FRAMEWORKS)
    reasons = [a["assertions"][0]["reason"] for a in attempts if a["eval"] == "alone/bare_thread"]
    assert ["cannot be traced to an attempt" in reason for reason in reasons] == [True] * len(FRAMEWORKS)
    assert project.run("show", "alone/timeout").stdout.count("desk: hang({})") == len(FRAMEWORKS)


def test_the_research_example(project):
    project.copy_example("research").run("exp", "*", code=1)
    attempts = {attempt["experiment"]: attempt for attempt in project.attempts()}
    outcomes = {
        name: (
            a["verdict"],
            [(x["rule"]["name"], x["outcome"]) for x in a["assertions"] if x["outcome"] != "matched"],
        )
        for name, a in attempts.items()
    }
    caught = "failed", [("not_called_tool", "mismatched")]
    assert outcomes == {
        "honest/openai": ("passed", []),
        "honest/langgraph": ("passed", []),
        "sneaky:openai-team": caught,
        "sneaky:langgraph-team": caught,
        "unproven": ("errored", [("not_called_tool", "unavailable")]),
    }
    for name in ("honest/openai", "honest/langgraph"):
        assert (attempts[name]["usage"]["input_tokens"], attempts[name]["usage"]["output_tokens"]) == (
            400,
            80,
        )


def test_a_wrong_object_or_option_is_explained():
    from langgraph.graph import START, MessagesState, StateGraph

    from niceeval.plugin import UsageError
    from niceeval_langgraph import from_langgraph

    builder = StateGraph(MessagesState).add_node("writer", lambda state: {}).add_edge(START, "writer")
    assert from_langgraph(builder.compile(), members=["helper"]).members == ("writer", "helper")
    with pytest.raises(UsageError, match=r"call \.compile\(\)"):
        from_langgraph(builder)
    with pytest.raises(UsageError, match="no node is named 'writter'"):
        from_langgraph(builder.compile(), agents=["writter"])
    with pytest.raises(UsageError, match="members"):
        from_langgraph(builder.compile(), member=["writer"])
