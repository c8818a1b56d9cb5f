"""The plugin author's kit, on the built-ins, on faulty plugins, and on the example package."""

import pytest

from harness import serve
from niceeval import define_eval, testing
from niceeval._hooks.registry import Registry
from niceeval.adapter import define_agent, http_agent
from niceeval.expect import includes
from niceeval.reporters import Console

LOOKUP = [
    {"type": "action.called", "call_id": "1", "name": "lookup"},
    {"type": "action.result", "call_id": "1"},
    {"type": "message", "text": "sunny"},
]


class TestBuiltInStores(testing.StoreConformance):
    @pytest.fixture(params=["sqlite", "files"])
    def store(self, request):
        return Registry().create("stores", request.param)


class TestConsole(testing.ReporterConformance):
    @pytest.fixture
    def reporter(self):
        return Console()


class TestHttpAgent(testing.AgentConformance):
    tool = "lookup"

    @pytest.fixture
    def agent(self):
        with serve(lambda request: {"events": LOOKUP}) as server:
            yield http_agent(server.url, tool_observability=True)


def test_the_agent_suite_catches_an_adapter_that_repeats_its_history():
    @define_agent(tool_observability=True)
    async def repeats(input, ctx):
        ctx.session.state["all"] = ctx.session.state.get("all", []) + LOOKUP
        return {"events": ctx.session.state["all"]}

    @define_eval
    async def twice(t):
        await t.send("a"), await t.send("b")
        t.succeeded()

    with pytest.raises(AssertionError, match="earlier turn"):
        TestHttpAgent().test_each_call_is_listed_once_with_its_result(testing.run_eval(twice, repeats))


@pytest.mark.parametrize(
    ("turns", "verdict"),
    [
        ([{"events": LOOKUP}], "passed"),
        (["sunny"], "failed"),
        ([OSError("down")], "errored"),
        ([], "errored"),
    ],
)
def test_a_scripted_agent_tests_an_eval(turns, verdict):
    @define_eval(cases=["sunny"])
    async def weather(t, case):
        await t.send("Weather?")
        t.called_tool("lookup")
        t.check(t.reply, includes(case))

    assert testing.run_eval(weather, testing.scripted_agent(*turns), case="sunny")["verdict"] == verdict


def test_the_example_package_composes_all_six_kinds(project):
    answer = {"text": '{"reason": "It is.", "score": 1}', "ending": "finished", "read": 9, "written": 2}
    with serve(lambda request: answer) as server:
        project.copy_example("plugin/project").run("exp", "local", env={"GATEWAY_URL": server.url}, code=0)
    assert (project.root / "report.tap").read_text().endswith("ok - 'local sum'\n")
    assert (project.records()[0] / "record.jsonl").exists()
    (attempt,) = project.attempts()
    assert [a["outcome"] for a in attempt["assertions"]] == ["matched", "matched", "measured"]
    assert (attempt["sandbox"]["backend"], attempt["judge_usage"]["input_tokens"]) == ("folder", 9)
