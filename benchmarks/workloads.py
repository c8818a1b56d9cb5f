"""The workloads, written once for niceeval and once for each peer."""

REPLY = ("It is sunny in Brooklyn today. " * 7)[:200]

_AGENT = f"""
    from niceeval.adapter import TurnResult, define_agent

    @define_agent(tool_observability=True)
    async def bot(input, ctx):
        return TurnResult(events=[
            {{"type": "action.called", "call_id": "1", "name": "get_weather",
              "input": {{"city": input.text}}}},
            {{"type": "action.result", "call_id": "1", "output": "sunny"}},
            {{"type": "message", "role": "assistant", "text": {REPLY!r}}},
        ])
"""


def overhead_project(cases: int, *, failing_every: int = 0, concurrency: int = 64) -> dict[str, str]:
    """An instant agent with one tool call and a 200-character reply, and three checks."""
    wanted = f'"rain" if case["n"] % {failing_every} == 0 else "sunny"' if failing_every else '"sunny"'
    return {
        "adapters/bot.py": _AGENT,
        "experiments/bench.py": f"""
            from niceeval import define_experiment
            from adapters.bot import bot

            experiment = define_experiment(agent=bot, max_concurrency={concurrency})
        """,
        "evals/weather.eval.py": f"""
            from niceeval import define_eval
            from niceeval.expect import includes

            @define_eval(cases=[{{"n": n, "city": f"City {{n}}"}} for n in range({cases})])
            async def test(t, case):
                await t.send(case["city"])
                t.succeeded()
                t.called_tool("get_weather")
                t.check(t.reply, includes({wanted}))
        """,
    }


def pydantic_evals_script(cases: int, concurrency: int = 64, *, task: str = "", around: str = "") -> str:
    """The same cases and checks, an evaluator for each, with one JSON dump at the end."""
    task = task or (
        "async def task(city):\n"
        '    calls = [{"name": "get_weather", "input": {"city": city}, "output": "sunny"}]\n'
        f'    return {{"status": "completed", "calls": calls, "reply": {REPLY!r}}}'
    )
    return f"""
import asyncio, contextlib
from dataclasses import dataclass
from pathlib import Path
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import Evaluator
from pydantic_evals.reporting import EvaluationReportAdapter

@dataclass
class Succeeded(Evaluator):
    def evaluate(self, ctx):
        return ctx.output["status"] == "completed"

@dataclass
class CalledTool(Evaluator):
    def evaluate(self, ctx):
        return any(call["name"] == "get_weather" for call in ctx.output["calls"])

@dataclass
class Sunny(Evaluator):
    def evaluate(self, ctx):
        return "sunny" in ctx.output["reply"]

{task}

async def main():
    global session
    cases = [Case(name=f"{{n:04}}", inputs=f"City {{n}}") for n in range({cases})]
    dataset = Dataset(name="weather", cases=cases, evaluators=[Succeeded(), CalledTool(), Sunny()])
    async with {around or "contextlib.nullcontext()"} as session:
        report = await dataset.evaluate(task, max_concurrency={concurrency}, progress=False)
    Path("report.json").write_bytes(EvaluationReportAdapter.dump_json(report))
    passed = sum(all(check.value for check in case.assertions.values()) for case in report.cases)
    print(passed, "passed")

asyncio.run(main())
"""


HTTP_SERVER = f"""
    import asyncio, socket
    from aiohttp import web

    async def chat(request):
        city = (await request.json())["message"]
        await asyncio.sleep(0.1)
        return web.json_response({{"city": city, "weather": "sunny", "reply": {REPLY!r}}})

    app = web.Application()
    app.router.add_post("/chat", chat)
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{{listener.getsockname()[1]}}/chat", flush=True)
    web.run_app(app, sock=listener, backlog=1024, print=None, access_log=None)
"""

HTTP_PEER_TASK = """
import aiohttp, os

async def task(city):
    async with session.post(os.environ["AGENT_URL"], json={"message": city}) as response:
        response.raise_for_status()
        body = await response.json()
    calls = [{"name": "get_weather", "input": {"city": body["city"]}, "output": body["weather"]}]
    return {"status": "completed", "calls": calls, "reply": body["reply"]}
"""


def http_project(cases: int, concurrency: int) -> dict[str, str]:
    """The overhead workload, with its agent behind HTTP."""
    agent = """
        import os
        from niceeval.adapter import TurnResult, define_agent

        @define_agent(tool_observability=True)
        async def bot(input, ctx):
            response = await ctx.http.post(os.environ["AGENT_URL"], json={"message": input.text})
            body = response.raise_for_status().json()
            given = {"city": body["city"]}
            return TurnResult(events=[
                {"type": "action.called", "call_id": "1", "name": "get_weather", "input": given},
                {"type": "action.result", "call_id": "1", "output": body["weather"]},
                {"type": "message", "role": "assistant", "text": body["reply"]},
            ])
    """
    return {**overhead_project(cases, concurrency=concurrency), "adapters/bot.py": agent}
