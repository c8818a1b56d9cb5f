"""Everything else that users call, at one size and at ten times it. Usage: sweep.py [NAME...]

A ratio above 10 means that something grows faster than its input. The time of a tiny input is
subtracted from both sides of it.
"""

import shlex
import shutil
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from common import NICEEVAL, Timing, scratch, timed
from workloads import overhead_project

EXP = [NICEEVAL, "exp", "bench"]
HEAD = """\
from niceeval import *
from niceeval.adapter import *
from niceeval.expect import *
"""


class Work(NamedTuple):
    files: Mapping[str, str]
    command: list[str] = EXP
    env: Mapping[str, str] = {}
    status: int = 0
    after_a_run: bool = False


def custom(
    agent: str, body: str, cases: int = 1, kind: str = "async def", define: str = "define_eval"
) -> dict[str, str]:
    promises = "tool_observability=True, agent_observability=True"
    return {
        **overhead_project(1),
        "adapters/bot.py": f"{HEAD}@define_agent({promises})\n{kind} bot(input, ctx):\n    return {agent}",
        "evals/weather.eval.py": f"{HEAD}@{define}(cases=range({cases}))\nasync def test(t, c):\n {body}",
    }


def configured(cases: int, options: str) -> dict[str, str]:
    return {**overhead_project(cases), "niceeval.config.py": f"{HEAD}config = define_config({options})"}


def calls(count: str, name: str = "f'tool{n % 7}'", given: str = "{'n': n}") -> str:
    called = f"{{'type': 'action.called', 'call_id': 'c', 'name': {name}, 'input': {given}, 'agent': 'a'}}"
    result = "{'type': 'action.result', 'call_id': 'c', 'output': 'ok', 'agent': 'a'}"
    return f"{{'events': [e for n in range({count}) for e in ({called}, {result})]}}"


def eval_files(n: int) -> Work:
    one = f"{HEAD}@define_eval\nasync def test(t):\n    await t.send('x')\n    assert 'sunny' in t.reply"
    return Work({**overhead_project(1), **{f"evals/d{i % 40}/e{i}.eval.py": one for i in range(n)}})


def turns(n: int) -> Work:
    body = f"for _ in range({n}): (await t.send('x')).called_tool('tool1'); t.succeeded()"
    return Work(custom(calls("2"), body, cases=20))


def reply_kilobytes(n: int) -> Work:
    body = "await t.send('x'); t.check(t.reply, excludes('rain')); t.message_includes('sun')"
    return Work(custom(f"'A sunny day, see https://host/?a=1\\n' * {n * 1000 // 35}", body, cases=5))


def events(n: int) -> Work:
    checks = (
        "t.called_tool('tool1', input={'n': 1}); t.not_called_tool('x'); t.tool_order(['tool1', 'tool0']); "
        "t.no_failed_actions(); t.agent('a').not_called_tool('x'); t.not_event('error'); t.agent_order(['a'])"
    )
    return Work(custom(calls(str(n // 2)), f"await t.send('x'); {checks}"))


def json_match_leaves(n: int) -> Work:
    rows = f"[{{'a': i, 'b': [i]}} for i in range({n // 2})]"
    value = "{'k': [" * 45 + rows + "]}" * 45
    return Work(custom(f"{{'data': {value}}}", f"t.check((await t.send('x')).data, json_match({value}))"))


def shell_commands(n: int) -> Work:
    agent = calls(str(n), "'Bash'", "{'command': f'cd d{n} && sudo make -j2 | tee \"log {n}\"'}")
    return Work(custom(agent, "await t.send('x'); t.not_called_tool(command_match('rm'))"))


def attempts_with_100_secrets(n: int) -> Work:
    secrets = {f"SERVICE_{i}_TOKEN": f"{hash((i, 0.5)):020x}" for i in range(100)}
    agent = f"'sunny ' * 30 + ({secrets['SERVICE_7_TOKEN']!r} if ctx.eval_id[-1] == '0' else '')"
    return Work(custom(agent, "await t.send('x'); t.check(t.reply, includes('sunny'))", n), env=secrets)


def attempts_with_urls(n: int) -> Work:
    agent = "'See https://host/page?id=1 for the author of it. ' * 4"
    return Work(custom(agent, "await t.send('x'); t.succeeded(); t.check(t.reply, includes('host'))", n))


def priced_attempts(n: int) -> Work:
    agent = "{'usage': {'input_tokens': 90, 'output_tokens': len(ctx.eval_id)}, 'model': 'gpt-4o'}"
    return Work(custom(agent, "await t.send('x'); t.max_cost(1)", n))


def sync_attempts(n: int) -> Work:
    return Work(custom("'sunny'", "await t.send('x'); t.check(t.reply, includes('sunny'))", n, kind="def"))


def scored_attempts(n: int) -> Work:
    body = "await t.send('x'); t.succeeded().score(1); t.check(t.reply, similarity('sun')).score(2)"
    return Work(custom("'sunny'", body, n, define="define_score_eval"))


def failing_attempts(n: int) -> Work:
    return Work(overhead_project(n, failing_every=1), status=1)


def files_store(n: int) -> Work:
    return Work(configured(n, "store='files'"))


def junit(n: int) -> Work:
    return Work(overhead_project(n, failing_every=10), [*EXP, "--junit", "j.xml"], status=1)


def terminal(n: int) -> Work:
    command = ["script", "--quiet", "--return", "--command", shlex.join(EXP), "/dev/null"]
    return Work(overhead_project(n, failing_every=100), command, {"TERM": "xterm"}, status=1)


def export(n: int) -> Work:
    return Work(overhead_project(n), [NICEEVAL, "export", "--out", "out"], after_a_run=True)


def query_all(n: int) -> Work:
    return Work(overhead_project(n), [NICEEVAL, "query", "--format", "jsonl"], after_a_run=True)


def replay(n: int) -> Work:
    return Work(overhead_project(n), [*EXP, "--replay", "latest"], after_a_run=True)


def resume(n: int) -> Work:
    return Work(overhead_project(n), [*EXP, "--resume"], after_a_run=True)


LARGE: dict[Callable[[int], Work], int] = {
    eval_files: 2000,
    turns: 200,
    reply_kilobytes: 10_000,
    events: 100_000,
    json_match_leaves: 100_000,
    **dict.fromkeys([shell_commands, attempts_with_100_secrets, attempts_with_urls, priced_attempts], 10_000),
    **dict.fromkeys([sync_attempts, scored_attempts, failing_attempts, files_store, junit, terminal], 10_000),
    **dict.fromkeys([export, query_all, replay, resume], 10_000),
}


def measure(work: Work) -> Timing:
    timings = []
    with scratch(work.files) as folder:
        if work.after_a_run:
            timed(EXP, folder)
        for _ in range(3):
            shutil.rmtree(folder / "out", ignore_errors=True)
            timings.append(timed(work.command, folder, work.env, work.status))
    return sorted(timings)[1]


if __name__ == "__main__":
    for make, size in LARGE.items():
        if make.__name__ in sys.argv[1:] or not sys.argv[1:]:
            small, large = measure(make(size // 10)), measure(make(size))
            start = measure(make(max(size // 5000, 1))).seconds
            growth = (large.seconds - start) / max(small.seconds - start, 0.01)
            print(
                f"{make.__name__:<28}{size:>8,}  {large.seconds:6.2f} s{large.megabytes:6.0f} MB"
                f"   a tenth: {small.seconds:5.2f} s   ratio {growth:4.1f}",
                flush=True,
            )
