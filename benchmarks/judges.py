"""Judge calls overlap: 500 evals with 4 judges each, a 200 ms judge, and both limits at 100.

Usage: python benchmarks/judges.py [EVALS] [ROUNDS]
"""

import asyncio
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import test_utils, web
from anyio.from_thread import start_blocking_portal
from common import NICEEVAL, report, scratch, side_by_side, timed

JUDGES, LATENCY, LIMIT = 4, 0.2, 100
ANSWER = {
    "choices": [
        {"message": {"content": json.dumps({"reason": "Fine.", "score": 1})}, "finish_reason": "stop"}
    ],
    "usage": {"prompt_tokens": 300, "completion_tokens": 20},
}


@contextmanager
def slow_judge(requests: list[int]) -> Iterator[str]:
    async def answer(request: web.BaseRequest) -> web.Response:
        requests.append(len(await request.read()))
        await asyncio.sleep(LATENCY)
        return web.json_response(ANSWER)

    with (
        start_blocking_portal() as loop,
        loop.wrap_async_context_manager(test_utils.RawTestServer(answer)) as server,
    ):
        yield str(server.make_url(""))


def project(evals: int, url: str) -> dict[str, str]:
    return {
        "experiments/bench.py": f"""
            from niceeval import define_experiment
            from niceeval.adapter import define_agent

            @define_agent
            async def bot(input, ctx):
                return "It is sunny in Brooklyn today."

            judge = {{"model": "openai/gpt-4o-mini", "base_url": {url!r}, "max_concurrency": {LIMIT}}}
            experiment = define_experiment(agent=bot, judge=judge, max_concurrency={LIMIT})
        """,
        "evals/judged.eval.py": f"""
            from niceeval import define_eval, define_judge

            judges = [define_judge(f"Is it good in way {{n}}?", name=f"way {{n}}") for n in range({JUDGES})]

            @define_eval(cases=[{{"n": n}} for n in range({evals})])
            async def test(t, case):
                await t.send(f"City {{case['n']}}")
                for judge in judges:
                    t.judge(t.reply, judge).gate(0.5)
        """,
    }


def main(evals: int = 500, rounds: int = 5) -> None:
    requests: list[int] = []
    with slow_judge(requests) as url, scratch(project(evals, url)) as folder:
        timings = side_by_side({"niceeval": lambda: timed([NICEEVAL, "exp", "bench"], folder)}, rounds)
    assert len(requests) == evals * JUDGES * (rounds + 1), "each assertion makes exactly one request"
    ideal = math.ceil(evals * JUDGES / LIMIT) * LATENCY
    report(
        f"{evals} evals, {JUDGES} judges each, a {LATENCY * 1000:.0f} ms judge, both limits at {LIMIT}",
        timings,
        f"{timings['niceeval'].seconds / ideal:.2f}× the ideal {ideal:g} s, start-up included (target: 1.3×)",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
