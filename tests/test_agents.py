"""What agents return, how they are retried and priced, and the built-in ones."""

import json

import genai_prices
import pytest
from genai_prices.data import providers
from hypothesis import given
from hypothesis import strategies as st

from harness import serve
from niceeval._model.calls import CallLog
from niceeval._model.events import read_event
from niceeval._support.pricing import Prices
from niceeval.adapter import ActionCalled, ActionResult, Usage, from_anthropic_messages, from_openai_messages
from small import BODY_LINE, agent, config, eval_file, experiment, notes, write_basic

BAD_TURNS = {
    "None": "Return a str",
    "42": "int",
    "{'reply': 'hi'}": "under data=",
    "{'status': 'complete'}": "Did you mean 'completed'",
    "TurnResult(events='hi')": "must be a list",
    "{'events': ['hi']}": "not str",
    "{'events': [{'type': 'mesage'}]}": "Did you mean 'message'",
    "{'events': [{'type': 'message', 'content': 'x'}]}": "text",
    "{'usage': {'prompt_tokens': 1}}": "prompt_tokens",
    "{'usage': {'input_tokens': -1}}": "input_tokens",
    "{'events': [{'type': 'thinking', 'text': ''}] * 1_000_001}": "1,000,000 events",
}


def test_a_bad_turn_names_the_adapter_and_the_remedy(project):
    evals = eval_file("await t.send(case)\nt.succeeded()", f"cases={list(BAD_TURNS)}")
    write_basic(project, agent("return eval(input.text)"), a=evals).run("exp", "x", code=1)
    for attempt in project.attempts():
        assert attempt["error"].startswith(f"adapters/bot.py:{BODY_LINE - 2}:")
        assert BAD_TURNS[attempt["case"]] in attempt["error"]


def test_only_not_accepted_is_retried(project):
    body = """
        note(input.text)
        tries = ctx.session.state["tries"] = ctx.session.state.get("tries", 0) + 1
        if input.text == "busy" and tries == 3:
            return "done"
        raise {"busy": NotAccepted(), "later": NotAccepted(retry_after=600), "down": OSError()}[input.text]
    """
    evals = eval_file("await t.send(case)\nt.succeeded()", "cases=['busy', 'later', 'down'], key=str")
    write_basic(project, agent(body), a=evals).run("exp", "x", code=1)
    assert sorted(notes(project)) == ["busy"] * 3 + ["down", "later"]
    assert {id: a["verdict"] for id, a in project.by_eval().items()} == {
        "a/busy": "passed",
        "a/later": "errored",
        "a/down": "errored",
    }


def test_prices(project):
    bot = agent("return {'usage': {'input_tokens': 10, 'cache_read_tokens': 990, 'output_tokens': 100}}")
    x = experiment("model=['openai/gpt-4o', 'mine', 'unheard-of', 'groq:whisper-large-v3']")
    write_basic(project, bot, x, a=eval_file("await t.send('hi')\nt.max_cost(1)"))
    project.write(
        {"niceeval.config.py": config("pricing={'mine': {'input': 100, 'output': 1, 'cache_read': 10}}")}
    )
    project.run("exp", "x", code=1)
    assert {a["experiment"]: (a["usage"]["cost_usd"], a["verdict"]) for a in project.attempts()} == {
        "x:openai/gpt-4o": (pytest.approx((10 * 2.5 + 990 * 1.25 + 100 * 10) / 1e6), "passed"),
        "x:mine": (pytest.approx((10 * 100 + 990 * 10 + 100) / 1e6), "passed"),
        "x:unheard-of": (None, "errored"),
        "x:groq:whisper-large-v3": (None, "errored"),
    }


@pytest.mark.parametrize("provider", ["openai", "anthropic", "google", "deepseek"])
def test_listed_prices_agree_with_the_table_at_any_size(provider):
    prices = Prices({})
    for model in next(each for each in providers if each.id == provider).models:
        for n in (7, 400_000):
            usage = Usage(input_tokens=n, cache_read_tokens=2 * n, output_tokens=90)
            if (ours := prices.priced(usage, f"{provider}/{model.id}").cost_usd) is not None:
                theirs = genai_prices.Usage(input_tokens=3 * n, cache_read_tokens=2 * n, output_tokens=90)
                listed = genai_prices.calc_price(theirs, model.id, provider_id=provider).total_price
                assert ours == pytest.approx(float(listed)), model.id


def test_a_session_has_its_own_cookies_history_and_state(project):
    def answer(request):
        return (
            200,
            {"set-cookie": f"sid={request.json['say']}-0123456789"},
            request.headers.get("cookie", "none"),
        )

    bot = agent(
        """
        response = await ctx.http.post(os.environ["URL"], json={"say": input.text})
        return {"data": [response.json(), [m["content"] for m in ctx.session.history], ctx.http.timeout.read]}
        """
    )
    body = """
        await t.send("one")
        t.check((await t.send("two")).data, equals(["sid=one-0123456789", ["one"], 300]))
        t.check((await t.new_session().send("three")).data, equals(["none", [], 300]))
    """
    with serve(answer) as server:
        write_basic(project, bot, a=eval_file(body)).run(
            "exp", "x", "--runs", 3, env={"URL": server.url}, code=0
        )


def test_http_agent(project):
    def answer(request):
        text = request.json.get("message") or request.json["q"]
        if text == "busy" and sum(r.body == request.body for r in server.requests) == 1:
            return 429, {"retry-after": "0.05"}, {}
        return {"boom": (500, {}, {"error": "boom"}), "odd": {"what": 1}}.get(text, {"reply": text})

    body = "await t.send(case, files={'a.txt': 'A'})\nt.check(t.reply, equals(case))"
    with serve(answer) as server:
        agents = f"""
            from niceeval.adapter import http_agent
            custom = http_agent({server.url!r}, name="custom", request=lambda input: {{"q": input.text}},
                                response=lambda body: body["reply"])
        """
        x = experiment(f"agent=[{{'use': 'http', 'url': {server.url!r}}}, custom]", agents)
        write_basic(project, x=x, a=eval_file(body, "cases=['hi', 'busy', 'boom', 'odd'], key=str"))
        project.run("exp", "x", code=1)
    results = {(a["experiment"], a["eval"]): a for a in project.attempts()}
    for arm in ("x:http", "x:custom"):
        verdicts = [results[arm, f"a/{case}"]["verdict"] for case in ("hi", "busy", "boom", "odd")]
        assert verdicts == ["passed", "passed", "errored", "errored"]
    assert (
        "500" in results["x:http", "a/boom"]["error"] and "response=" in results["x:http", "a/odd"]["error"]
    )
    assert {"name": "a.txt", "media_type": "text/plain", "base64": "QQ=="} in [
        file for request in server.requests for file in request.json.get("files", ())
    ]
    assert "Is the agent's server running?" in project.run("exp", "x:http", "a/hi", code=1).stdout


def test_the_default_http_response_hides_no_failure(project):
    answers = [
        {"status": "failed", "reply": "gave up"},
        {"error": "boom", "message": "Internal error"},
        (200, {"content-type": "text/html"}, b"<!DOCTYPE html><p>Log in"),
        {"reply": "x", "tool_calls": [{"id": "1", "name": "rm"}]},
        {"reply": "x", "usage": {"prompt_tokens": 7, "total_tokens": 7}},
    ]
    with serve(lambda request: answers[int(request.json["message"])]) as server:
        x = experiment(f"agent={{'use': 'http', 'url': {server.url!r}, 'tool_observability': True}}")
        body = "await t.send(str(case))\nt.succeeded()\nt.used_no_tools()"
        write_basic(project, x=x, a=eval_file(body, "cases=range(5)")).run("exp", "x", code=1)
    attempts = sorted(project.attempts(), key=lambda attempt: attempt["case"])
    assert [a["verdict"] for a in attempts] == ["failed", "errored", "errored", "failed", "passed"]
    assert attempts[-1]["usage"]["input_tokens"] == 7


def test_openai_chat_agent(project):
    def answer(request):
        usage = {
            "prompt_tokens": 1000,
            "completion_tokens": 5,
            "prompt_tokens_details": {"cached_tokens": 990},
        }
        message = {"role": "assistant", "content": f"seen {len(request.json['messages'])}"}
        return {"choices": [{"message": message}], "usage": usage}

    body = """
        first = await t.send("look", files=["dot.png"])
        await t.send("again")
        t.check(t.reply, equals("seen 4"))
        t.check([first.usage.input_tokens, first.usage.cache_read_tokens], equals([10, 990]))
    """
    with serve(answer) as server:
        x = experiment(
            f"agent={{'use': 'openai-chat', 'base_url': {server.url!r}, 'system': 'Be brief'}}, model='m'"
        )
        write_basic(project, x=x, a=eval_file(body)).write({"evals/dot.png": b"\x89PNG"})
        project.run("exp", "x", env={"OPENAI_API_KEY": "dummy-key-for-another-host"}, code=0)
    first = server.requests[0]
    assert (first.path, first.json["model"], "authorization" in first.headers) == (
        "/chat/completions",
        "m",
        False,
    )
    assert first.json["messages"][1]["content"][1]["image_url"]["url"] == "data:image/png;base64,iVBORw=="


def test_a_missing_key_is_said_once_before_any_call(project):
    x = experiment("agent={'use': 'openai-chat', 'base_url': 'http://127.0.0.1:9', 'api_key_env': 'MY_KEY'}")
    outcome = write_basic(project, x=x, a=eval_file(options="cases=range(20)")).run("exp", "x", code=1)
    assert outcome.output.count("Set MY_KEY") == 1 and "20 errored" in outcome.stdout


def brief(events):
    return [tuple(v for v in event.model_dump().values() if v is not None) for event in events]


def test_converters():
    call = {"id": "1", "function": {"name": "f", "arguments": json.dumps({"a": 1})}}
    openai = [
        {"role": "user", "content": "old"},
        {"role": "assistant", "content": "older"},
        {"role": "user", "content": [{"type": "text", "text": "new"}]},
        {"role": "assistant", "content": None, "reasoning_content": "hm", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "no", "is_error": True},
        {"role": "assistant", "content": "so sorry"},
    ]
    use = {"type": "tool_use", "id": "1", "name": "f", "input": {"a": 1}}
    failure = {
        "type": "tool_result",
        "tool_use_id": "1",
        "content": [{"type": "text", "text": "no"}],
        "is_error": True,
    }
    anthropic = [
        *openai[:3],
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, use]},
        {"role": "user", "content": [failure]},
        {
            "role": "assistant",
            "content": [{"type": "text", "text": "so "}, {"type": "text", "text": "sorry"}],
        },
    ]
    latest = [
        ("thinking", "hm"),
        ("action.called", "1", "f", {"a": 1}),
        ("action.result", "1", "no", "failed"),
        ("message", "assistant", "so sorry"),
    ]
    earlier = [("message", "user", "old"), ("message", "assistant", "older"), ("message", "user", "new")]
    for convert, messages in ((from_openai_messages, openai), (from_anthropic_messages, anthropic)):
        assert brief(convert(messages)) == earlier + latest
        assert brief(convert(messages, since_last_prompt=True)) == latest
    for convert, foreign in ((from_openai_messages, anthropic), (from_anthropic_messages, openai)):
        with pytest.raises(ValueError, match="another API's format"):
            convert(foreign)
    malformed = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "f", "arguments": "{"}}],
    }
    assert from_openai_messages([malformed])[0].input == "{"


@given(st.lists(st.tuples(st.sampled_from("ab"), st.booleans(), st.booleans())))
def test_each_result_pairs_with_its_own_call_wherever_turns_end(calls):
    log, turn, first = CallLog(), [], 0
    for number, (id, ends_before_result, ends_after) in enumerate([*calls, ("z", False, True)]):
        parts = [(ActionCalled(call_id=id, name=str(number)), ends_before_result)]
        for event, ends in [*parts, (ActionResult(call_id=id, output=str(number)), ends_after)]:
            turn.append(read_event(event))
            if ends:
                assert log.add_turn(turn, first)[1] is None
                turn, first = [], first + len(turn)
    assert [(call.name, call.output) for call in log.calls] == [
        (str(n), str(n)) for n in range(len(calls) + 1)
    ]
