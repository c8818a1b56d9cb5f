"""The workloads, written once for niceeval and once for each peer."""

REPLY = ("It is sunny in Brooklyn today. " * 7)[:200]

_AGENT = f"""
    from niceeval.adapter import TurnResult, define_agent

    @define_agent(tool_observability=True)
    async def bot(input, ctx):
        return TurnResult(events=[
            {{"type": "action.called", "call_id": "1", "name": "get_weather", "input": {{"city": input.text}}}},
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
