import json
import signal
import socket
import time

import pytest

from harness import Project, wait_until

CONFIG = """
    from niceeval import define_config
    from niceeval_otel import otel_receiver

    config = define_config(
        tracer=otel_receiver(%s), max_concurrency=50, store="files",
        pricing={"scripted": {"input": 1000, "output": 2000, "cache_read": 100}},
    )
"""
SERVICE = """
    import json, os, threading, time
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    from opentelemetry import propagate, trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    span = provider.get_tracer("service").start_as_current_span
    everyone = threading.Barrier(50)

    def agent(name):
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}

    CHAT = {
        "gen_ai.operation.name": "chat", "gen_ai.request.model": "scripted",
        "gen_ai.usage.input_tokens": 100, "gen_ai.usage.cache_read.input_tokens": 40,
        "gen_ai.usage.output_tokens": 10,
    }

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = self.rfile.read(int(self.headers["content-length"])).decode()
            said = {"said": text}
            leaks = {
                "key": os.environ["SERVICE_API_KEY"],
                "echo": self.headers["authorization"].split()[1],
                "http.request.header.x_api_key": ["a-key-known-to-the-service-alone"],
            }
            with span("planner", propagate.extract(self.headers), attributes=said | agent("planner") | leaks):
                everyone.wait(60)
                with span("chat", attributes=said | CHAT):
                    pass
                with span("writer", attributes=said | agent("writer")), span("chat", attributes=said | CHAT):
                    pass
            with span("a trace of its own"):
                pass
            self.send_response(200)
            self.end_headers()

        def log_message(self, *args):
            pass

    ThreadingHTTPServer.request_queue_size = 128
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    os.read(0, 1)
    os._exit(0)
"""
SERVED = """
    import os, subprocess, sys
    from niceeval import define_experiment
    from niceeval.adapter import define_agent

    @define_agent(name="remote")
    async def remote(input, ctx):
        headers = {"authorization": f"Bearer issued-{ctx.eval_id[-4:]}"}
        (await ctx.http.post(os.environ["AGENT_URL"], content=input.text, headers=headers)).raise_for_status()
        return "done"

    def setup():
        # It lives until this process ends, and never flushes.
        global service
        service = subprocess.Popen([sys.executable, "service.py"], stdin=-1, stdout=-1, text=True)
        os.environ["AGENT_URL"] = f"http://127.0.0.1:{service.stdout.readline().strip()}"

    experiment = define_experiment(agent=remote, setup=setup)
"""
TWO_TURNS = """
    from niceeval import define_eval

    @define_eval(cases=range(50))
    async def test(t, case):
        await t.send(f"{case}/0")
        await t.send(f"{case}/1")
        t.succeeded()
"""
EXPORTING = """
    import gzip, json, os, zlib
    from pathlib import Path
    from niceeval import define_experiment
    from niceeval.adapter import TurnResult, define_agent

    JSON = {"content-type": "application/json"}
    PROTOBUF = {"content-type": "application/x-protobuf"}
    GZIP = {"content-encoding": "gzip"}

    def export(**span):
        return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]})

    async def endless():
        for _ in range(33):
            yield bytes(2**20)

    @define_agent(name="exporter")
    async def exporter(input, ctx):
        _, trace, turn, _ = ctx.traceparent.split("-")
        ids = {"traceId": trace, "spanId": "1" * 16, "parentSpanId": turn}
        good = export(**ids, name="good\\x1b[2J", status={"code": 2, "message": "boom"}, unknownField=1,
            attributes=[
                {"key": "count", "value": {"intValue": "7"}},
                {"key": "nan", "value": {"doubleValue": "NaN"}},
                {"key": "list", "value": {"arrayValue": {"values": [{"boolValue": True}, {}]}}},
                {"key": "raw", "value": {"bytesValue": "aGk="}},
                {"key": "gen_ai.agent.name", "value": {"stringValue": "odd\\x1b[2J"}},
            ]).encode()
        if input.text == "sample":
            sample = Path(os.environ["SAMPLE"]).read_text()
            sends = {
                "foreign": (JSON, sample),
                "ours": (JSON, sample.replace("dd547580319ab0312cee07f1def50dad", trace)),
            }
        else:
            sends = {
                "not json": (JSON, "{"),
                "not otlp": (JSON, '{"spans": []}'),
                "a list": (JSON, "[1]"),
                "wrong types": (JSON, '{"resourceSpans": [{"scopeSpans": [{"spans": [3]}]}]}'),
                "deep": (JSON, "[" * 100_000),
                "short id": (JSON, export(traceId=trace, spanId="abcd")),
                "not protobuf": (PROTOBUF, b"\\xff\\xff\\xff"),
                "not gzip": (JSON | GZIP, good),
                "cut gzip": (JSON | GZIP, gzip.compress(good)[:-9]),
                "inflates": (PROTOBUF | GZIP, gzip.compress(bytes(33 * 2**20), 1)),
                "large": (PROTOBUF, bytes(33 * 2**20)),
                "chunked": (PROTOBUF, endless()),
                "text": ({"content-type": "text/plain"}, good),
                "brotli": (JSON | {"content-encoding": "br"}, good),
                "empty": (JSON, "{}"),
                "gzip": (JSON | GZIP, gzip.compress(good)),
                "retried": (JSON | {"content-encoding": "deflate"}, zlib.compress(good)),
            }
        url = os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"]
        return TurnResult(data={
            name: (await ctx.http.post(url, headers=headers, content=body)).status_code
            for name, (headers, body) in sends.items()
        })

    experiment = define_experiment(agent=exporter)
"""
SILENT = """
    from niceeval import define_experiment
    from niceeval.adapter import define_agent

    @define_agent(name="silent")
    async def silent(input, ctx):
        return ctx.traceparent if input.text == "traced" else "hi"

    experiment = define_experiment(agent=silent)
"""


def saying(text):
    return f"""
        from niceeval import define_eval

        @define_eval
        async def test(t):
            await t.send({text!r})
            t.succeeded()
    """


def traces(project):
    """Each eval's record, and the spans of its trace.json that the runner did not make."""
    found = {}
    for path in project.records()[-1].rglob("trace.json"):
        record = json.loads(path.with_name("result.json").read_text())
        spans = json.loads(path.read_text())["spans"]
        found[record["eval"]] = record, [s for s in spans if "niceeval.runner" not in s["attributes"]]
    return found


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("otel") / "project")
    project.write(
        {
            "niceeval.config.py": CONFIG % "port=0, wait=60",
            ".env": "SERVICE_API_KEY=dummy-service-key",
            "service.py": SERVICE,
            "experiments/served.py": SERVED,
            "evals/chat.eval.py": TWO_TURNS,
        }
    )
    # The last batch leaves well after the last attempt has ended.
    late = {"OTEL_BSP_SCHEDULE_DELAY": "2000", "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}
    assert "otel:" not in project.run("exp", "served", env=late, code=0).output
    return project


def test_every_span_of_the_real_sdk_joins_its_own_attempt_and_turn(served):
    found = traces(served)
    assert len(found) == 50
    for record, spans in found.values():
        said = sorted(span["attributes"]["said"] for span in spans)
        assert said == [f"{record['case']}/0"] * 4 + [f"{record['case']}/1"] * 4
        roots = {span["attributes"]["said"]: span["parent_id"] for span in spans if span["name"] == "planner"}
        assert roots == {turn["input"]: turn["span_id"] for turn in record["turns"]}


def test_show_gives_time_and_cost_per_agent_without_the_config(served):
    (served.root / "niceeval.config.py").write_text("")
    shown = served.run("show", "chat/0007", code=0).stdout
    assert "Trace: 8 spans" in shown
    for agent in ("planner", "writer"):
        (line,) = (line for line in shown.split("\n") if line.strip().startswith(agent))
        assert line.endswith("model calls 2  tool calls 0  220 tokens, $0.1680")


def test_spans_are_redacted_and_other_traces_are_not_kept(served):
    saved = served.saved_bytes()
    assert b"[REDACTED:SERVICE_API_KEY]" in saved
    for text in (b"dummy-service-key", b"issued-", b"known-to-the-service", b"a trace of its own"):
        assert text not in saved


def test_the_public_sample_gives_86_spans_and_counts_each_call_once(project, public_data):
    files = {"experiments/e.py": EXPORTING, "evals/sample.eval.py": saying("sample")}
    project.write({"niceeval.config.py": CONFIG % "port=0, wait=0", **files})
    project.run("exp", "e", env={"SAMPLE": str(public_data / "otlp-genai-trace.json")}, code=0)
    record, spans = traces(project)["sample"]
    assert record["turns"][0]["data"] == {"foreign": 200, "ours": 200}
    assert len(spans) == 86
    # Three nested spans report each of its two calls: 2,256 + 13 and 2,392 + 116 tokens.
    assert "model calls 2  tool calls 1  4,777 tokens, $0.0021" in project.run("show", "sample").stdout


def test_bad_exports_are_refused_and_the_run_goes_on(project):
    files = {"experiments/e.py": EXPORTING, "evals/bad.eval.py": saying("bad")}
    project.write({"niceeval.config.py": CONFIG % "port=0", **files})
    outcome = project.run("exp", "e", code=0)
    assert outcome.stderr == (
        "otel: refused 14 exports, the first because it is not an OTLP trace export in application/json.\n"
    )
    record, (span,) = traces(project)["bad"]
    statuses = record["turns"][0]["data"]
    assert statuses == dict.fromkeys(statuses, 400) | {
        **dict.fromkeys(("inflates", "large", "chunked"), 413),
        **dict.fromkeys(("text", "brotli"), 415),
        **dict.fromkeys(("empty", "gzip", "retried"), 200),
    }
    assert span["failed"]
    expected = {
        "count": 7,
        "nan": "nan",
        "list": [True, None],
        "raw": "hi",
        "otel.status_description": "boom",
    }
    assert expected.items() <= span["attributes"].items()
    assert r"odd\x1b[2J" in project.run("show", "bad").stdout


def test_a_run_waits_only_for_spans_that_are_due(project):
    files = {"evals/plain.eval.py": saying("plain"), "evals/traced.eval.py": saying("traced")}
    project.write({"niceeval.config.py": CONFIG % "port=0, wait=3600", "experiments/e.py": SILENT, **files})
    assert project.run("exp", "e", "plain", code=0, timeout=60).stderr == ""

    with project.start("exp", "e", "traced") as process:
        try:
            wait_until(lambda: list(project.root.glob(".niceeval/*/e/traced/*/result.json")))
            time.sleep(0.2)
            assert process.poll() is None
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()

    project.write({"niceeval.config.py": CONFIG % "port=0, wait=0.1"})
    assert "no span came for 1 turn within 0.1 s" in project.run("exp", "e", "traced", code=0).stderr


def test_a_port_in_use_is_refused_before_anything_runs(project):
    project.write({"experiments/e.py": SILENT, "evals/plain.eval.py": saying("plain")})
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
        project.write({"niceeval.config.py": CONFIG % f"port={port}"})
        assert f"cannot listen on 127.0.0.1:{port}: Address already" in project.run("exp", "e", code=2).stderr
    assert project.records() == []
    project.write({"niceeval.config.py": CONFIG % "port=70000"})
    assert "niceeval.config.py:5: otel_receiver: there is no port" in project.run("exp", "e", code=2).stderr
