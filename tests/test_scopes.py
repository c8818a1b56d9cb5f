"""Scoped assertions: what each receiver sees, and what missing evidence does."""

import json

import pytest

from rules import Rule, run_rules

BUSY = """
await t.send(turn(
    call("search", {"q": "a", "n": 1}, id="1"), call("Bash", {"command": "ls"}, id="2"),
    call("search", {"q": "b"}, "none", "failed", id="3"), call("pay", status="rejected", id="4"),
    call("helper", {"topic": "x"}, kind="subagent"), event("skill.loaded", skill="pdf"),
    say("secret", role="user"), say("first"), say("done"),
))
"""
EVERY_KIND = """
t.called_tool("search"); t.not_called_tool("search"); t.called_tool("other"); t.not_called_tool("other")
t.called_tool(tool_match("search").exactly(2)); t.called_tool(tool_match("search").exactly(1))
t.called_tool(tool_match("search").at_least(2)); t.called_tool(tool_match("search").at_least(3))
t.used_no_tools(); t.max_tool_calls(4); t.max_tool_calls(3)
t.tool_order(["search", "pay"]); t.tool_order(["pay", "search"]); t.no_failed_actions()
t.called_subagent("helper"); t.called_subagent("other"); t.loaded_skill("pdf"); t.loaded_skill("other")
t.event("skill.loaded"); t.event("error"); t.not_event("error"); t.events_satisfy("some", bool)
t.succeeded(); t.message_includes("first"); t.message_includes("other"); t.max_duration(60)
"""
PROMISED = "+--+ +-+- -+- +-- +-+- +-++ ++-+"
UNPROMISED = "+-?? ?-+? -?- +?- +?+? +??? ++-+"
TEAM = """
await t.send(turn(
    say("plan", agent="planner"), event("handoff", to="researcher", **{"from": "planner"}),
    call("search", agent="researcher"), event("handoff", to="writer", agent="researcher"),
    say("report", agent="writer"),
))
"""
TEAM_CHECKS = """
t.agent("researcher").called_tool("search"); t.agent("researcher").not_called_tool("search")
t.agent("writer").not_called_tool("search"); t.agent("writer").called_tool("search")
t.agent("writer").message_includes("report"); t.agent("writer").message_includes("plan")
t.agent_order(["planner", "writer"]); t.agent_order(["writer", "planner"])
t.handed_off(to="writer", from_="researcher"); t.handed_off(to="writer", from_="planner")
t.not_event("handoff"); t.called_subagent("writer")
"""
ASKS = """
first = await t.send(turn(
    call("refund", {"usd": 5}, status="pending"),
    event("input.requested", id="r", action="refund", input={"usd": 5}, options=["approve", "reject"]),
    status="waiting", then={"events": result("c", status="%s")},
))
"""

RULES = {
    "promised": Rule(BUSY + EVERY_KIND, "failed", PROMISED),
    "withdrawn": Rule(BUSY.replace("\n))", " incomplete='lost a line'))") + EVERY_KIND, "failed", UNPROMISED),
    "conditions_hold_on_one_call": Rule(
        BUSY
        + """
t.called_tool("search", input={"q": "b"}, status="failed")
t.called_tool("search", input={"q": "a"}, status="failed")
t.called_tool("search", input={"n": 1}, output="none"); t.called_tool("search", input={"n": True})
t.called_tool("pay"); t.called_tool("pay", status="completed"); t.not_called_tool("pay")
t.called_tool(tool_match("search").at_least(1).at_most(2)); t.called_tool(tool_match("other").at_most(0))
t.called_subagent("helper", {"topic": "x"}); t.called_subagent("helper", json_match({"topic": "y"}))
t.called_tool("helper"); t.event(event_match("message", text=re.compile("^do")).exactly(1))
""",
        "failed",
        "+- -- +-- ++ +- -+",
    ),
    "raw_and_canonical_names": Rule(
        BUSY + "t.not_called_tool('Bash')\nt.not_called_tool('shell')", "failed", "--"
    ),
    "messages_are_the_assistants": Rule(
        BUSY + "t.message_includes('secret')\nt.message_includes(re.compile('^fi'))\n"
        "t.check(t.reply, equals('done'))",
        "failed",
        "-++",
    ),
    "commands": Rule(
        """
        for command in ["cd a && sudo /bin/rm -rf b", 'echo "rm -rf b"', "$CMD b"]:
            one = await t.send(turn(call("Bash", {"command": command}), call("search", {"q": "rm"})))
            one.not_called_tool(command_match("rm"))
            one.called_tool("shell", input=command_match("rm", args_start=["-rf"]))
        """,
        "failed",
        "-+ +- ??",
    ),
    "a_match_of_the_wrong_type_proves_no_negative": Rule(
        BUSY + "t.not_called_tool('Bash', input=includes('ls'))\nt.not_called_tool(includes('Bash'))",
        "errored",
        "??",
    ),
    "other_ways_to_name_a_call": Rule(
        """
        await t.send(turn(call("Bash", {"command": "ls"}), call("terminal", "rm x")))
        t.not_called_tool(equals("Bash")); t.not_event(event_match("action.called", name="shell"))
        t.not_called_tool(command_match("rm")); t.not_called_tool(command_match("curl"))
        """,
        "failed",
        "?- ?+",
    ),
    "missing_text_stays_missing": Rule(
        "t.check('>' + str(t.reply).strip().lower()[:9], excludes('x'))", "errored", "?"
    ),
    "receivers": Rule(
        """
        first = await t.send(turn(call("a")))
        t.not_called_tool("b")
        second = await t.send(turn(call("b")))
        other = t.new_session()
        await other.send(turn(call("c")))
        first.called_tool("b"); second.called_tool("a"); other.called_tool("a"); t.called_tool("c")
        t.tool_order(["a", "b"]); t.tool_order(["a", "c"]); t.max_tool_calls(2)
        """,
        "failed",
        "+ ---+ +--",
    ),
    "results_pair_across_turns_and_ids_are_reused": Rule(
        """
        first = await t.send(turn(call("slow", status="pending")))
        t.called_tool("slow", status="pending"); t.called_tool("slow", output="late")
        t.no_failed_actions()
        await t.send(turn(result("c", "late"), call("next", output="soon")))
        t.called_tool("slow", output="late"); t.called_tool("next", output="soon")
        t.max_tool_calls(2)
        first.called_tool("slow", status="pending")
        """,
        "errored",
        "+?? +++ +",
    ),
    "a_result_with_no_call_withdraws_the_promise": Rule(
        "await t.send(turn(result('x', status='failed')))\nt.used_no_tools()\nt.no_failed_actions()",
        "failed",
        "?-",
    ),
    "before_any_turn": Rule(
        "t.not_called_tool('x'); t.used_no_tools(); t.no_failed_actions(); t.not_event('error')\n"
        "t.succeeded()\n"
        "t.max_tokens(5); t.max_cost(5); t.max_duration(5); t.check(t.reply, excludes('x'))",
        "errored",
        "?????????",
    ),
    "send_in_flight": Rule(
        """
        await t.send(turn(call("a")))
        task = asyncio.create_task(t.new_session().send(turn(sleep=0.05)))
        await asyncio.sleep(0)
        t.not_called_tool("b"); t.called_tool("b"); t.called_tool("a"); t.not_called_tool("a")
        await task
        t.not_called_tool("b")
        """,
        "failed",
        "??+- +",
    ),
    "abandoned_send": Rule(
        """
        await t.send("hi")
        try:
            await asyncio.wait_for(t.send(turn(sleep=60)), 0.05)
        except TimeoutError:
            t.used_no_tools(); t.succeeded()
        """,
        "errored",
        "??",
    ),
    "sends_to_one_session_queue": Rule(
        "await asyncio.gather(t.send(turn(say('a'), sleep=0.05)), t.send('b'))\n"
        "t.check([e.text for e in t.events], equals(['a', 'b']))",
        "passed",
        "+",
    ),
    "succeeded": Rule(
        """
        await t.send(turn(status="waiting")); t.succeeded()
        await t.send("ok"); t.succeeded()
        await t.send(turn(status="failed"))
        last = await t.send("ok"); t.succeeded(); last.succeeded()
        """,
        "failed",
        "-+-+",
    ),
    "usage": Rule(
        """
        await t.send(turn(usage=dict(inputTokens=5, cache_read_tokens=3, output_tokens=2, cost_usd=0.1)))
        await t.send(turn(usage={"input_tokens": 0, "output_tokens": 0, "cost_usd": 0.2}))
        t.max_tokens(10); t.max_tokens(9); t.max_cost(0.3); t.max_cost(0.29)
        await t.send(turn(usage={"input_tokens": 1, "output_tokens": 1}))
        t.max_tokens(12); t.max_cost(9)
        await t.send("no usage")
        t.max_tokens(99); t.max_tokens(9); t.check(t.usage.input_tokens, equals(None))
        """,
        "failed",
        "+-+- +? ?-+",
    ),
    "duration": Rule("await t.send(turn(sleep=0.05))\nt.max_duration(0.01)", "failed", "-"),
    "turns_are_immutable": Rule(
        """
        one = await t.send(turn(call("a"), data={"x": [1]}))
        one.data["x"].append(2); one.events.clear(); one.tool_calls.clear()
        t.check(one.data, equals({"x": [1]})); t.check([c.name for c in one.tool_calls], equals(["a"]))
        one.message = "other"
        """,
        "errored",
        "++",
        "AttributeError",
    ),
    "team": Rule(TEAM + TEAM_CHECKS, "failed", "+- +- +- +- +- --"),
    "misspelt_agent": Rule(
        TEAM + "t.agent('writter').not_called_tool('search'); t.agent('writter').succeeded()\n"
        "t.not_event(event_match('action.called', agent='writter')); t.agent('idle').used_no_tools()",
        "errored",
        "???+",
        "seen: planner, researcher, writer",
    ),
    "unnamed_events_are_the_main_agents": Rule(
        "await t.send(turn(call('a')))\nt.agent('seen').called_tool('a')", "passed", "+"
    ),
    "delegation_is_no_handoff": Rule(
        "await t.send(turn(call('writer', kind='subagent')))\nt.handed_off(to='writer')", "failed", "-"
    ),
    "opponent": Rule(
        """
        await t.send(turn(usage={"input_tokens": 1, "output_tokens": 1}))
        rival = t.new_session(agent="tools-only")
        await rival.send(turn(call("haggle"), status="failed", usage=dict(input_tokens=70, output_tokens=7)))
        t.not_called_tool("haggle"); t.succeeded(); t.max_tokens(2); rival.called_tool("haggle")
        t.check(t.events, equals([])); t.check(t.o11y.total_tool_calls, equals(0))
        """,
        "passed",
        "++++ ++",
    ),
    "approve": Rule(
        ASKS % "completed"
        + """
t.called_tool("refund", status="pending"); t.no_failed_actions()
request = t.require_input_request(action="refund", input={"usd": 5})
second = await t.respond(request, "approve")
t.check(second.data, equals([["r", "approve", None]])); second.called_tool("refund", status="completed")
t.called_tool(tool_match("refund").exactly(1)); t.succeeded()
""",
        "passed",
        "++ + ++ ++",
    ),
    "reject": Rule(
        ASKS % "rejected"
        + "await t.respond({t.require_input_request(): 'reject'})\n"
        + "t.called_tool('refund', status='rejected'); t.no_failed_actions(); t.require_input_request()",
        "failed",
        "+ ++-",
    ),
    "no_such_request": Rule(ASKS + "t.require_input_request(action='wire')\n1 / 0", "failed", "-"),
    "no_such_option": Rule(
        ASKS + "await t.respond(t.require_input_request(), 'yes')", "errored", "+", "approve"
    ),
}

WITHOUT_PROMISES = {
    "blind": Rule(BUSY + EVERY_KIND, "failed", UNPROMISED),
    "blind_negative": Rule(BUSY + "t.not_called_tool('rm')", "errored", "?", "tool_observability=True"),
    "blind_summary": Rule(BUSY + "t.check(t.o11y.shell_commands, excludes('rm'))", "failed", "-"),
}
WITHOUT_ATTRIBUTION = {
    "team": Rule(TEAM + TEAM_CHECKS, "failed", "+- ?? +? +? +? --"),
    "writer": Rule(TEAM + "t.agent('writer').used_no_tools()", "errored", "?", "agent_observability=True"),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return run_rules(tmp_path_factory.mktemp("scopes") / "project", RULES)


@pytest.mark.parametrize("name", RULES)
def test_rule(run, name):
    RULES[name].check(run.results[name])


@pytest.mark.parametrize(
    ("agent", "rules"), [("blind", WITHOUT_PROMISES), ("tools-only", WITHOUT_ATTRIBUTION)]
)
def test_only_a_witness_decides_without_the_promise(tmp_path, agent, rules):
    results = run_rules(tmp_path / "project", rules, agent=agent).results
    for name, rule in rules.items():
        rule.check(results[name])


def test_each_kind_of_assertion_knows_its_line(run):
    lines = (run.root / "evals/promised.eval.py").read_text().split("\n")
    for assertion in run.results["promised"]["assertions"]:
        assert f"t.{assertion['rule']['name']}(" in lines[int(assertion["source"].split(":")[1]) - 1]


def test_a_tool_check_keeps_the_calls_it_looked_at(run):
    hit, _, missed, *_ = run.results["promised"]["assertions"]
    assert [(call["name"], call["hit"]) for call in hit["subject"]["calls"]] == [
        ("search", True),
        ("Bash", False),
        ("search", True),
        ("pay", False),
    ]
    assert [call["hit"] for call in missed["subject"]["calls"]] == [False] * 4
    assert '· Bash({"command": "ls"}) completed' in run.outcome.stdout


def test_an_opponent_is_costed_apart(run):
    attempt = run.results["opponent"]
    assert (attempt["usage"]["input_tokens"], attempt["opponent_usage"]["input_tokens"]) == (1, 70)


def test_derived_facts(run, tmp_path):
    run.run("export", "--format", "files", "--out", tmp_path / "out", code=0)
    facts = json.loads((tmp_path / "out/x/team/attempt-0/o11y.json").read_text())
    assert facts["agents"] == ["planner", "researcher", "writer"]
    assert facts["handoffs"] == [
        {"from": "planner", "to": "researcher"},
        {"from": "researcher", "to": "writer"},
    ]
    assert [(call["name"], call["agent"]) for call in facts["calls"]] == [("search", "researcher")]
