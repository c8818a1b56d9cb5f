"""Beside pydantic-evals. Usage: core.py [start] [plugins] [overhead] [scale] [http]"""

import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from common import NICEEVAL, REPO, Timing, make_environment, peer_bin, report, scratch, side_by_side, timed
from workloads import HTTP_PEER_TASK, HTTP_SERVER, http_project, overhead_project, pydantic_evals_script


def ours(folder: Path, cases: int, env: Mapping[str, str] = {}) -> Timing:
    shutil.rmtree(folder / ".niceeval", ignore_errors=True)
    timing = timed([NICEEVAL, "exp", "bench"], folder, env)
    with closing(sqlite3.connect(next(folder.glob(".niceeval/*/record.sqlite")))) as db:
        (saved,) = db.execute("SELECT count(*) FROM attempt_bodies").fetchone()
    assert saved == cases and f"{cases} passed" in timing.output, timing.output
    return timing


def theirs(folder: Path, cases: int, env: Mapping[str, str] = {}) -> Timing:
    timing = timed([peer_bin("pydantic-evals") / "python", "peer.py"], folder, env)
    assert f"{cases} passed" in timing.output, timing.output
    return timing


def compare(cases: int, rounds: int) -> tuple[dict[str, Timing], Timing, Timing]:
    with scratch({**overhead_project(cases), "peer.py": pydantic_evals_script(cases)}) as folder:
        sides = {"niceeval": lambda: ours(folder, cases), "pydantic-evals": lambda: theirs(folder, cases)}
        timings = side_by_side(sides, rounds)
    return timings, *timings.values()


def start() -> None:
    timings, us, them = compare(1, rounds=15)
    report("start: 1 case", timings, f"{them.seconds / us.seconds:.2f}x faster")


def plugins() -> None:
    """What installed plugins add to the start, in environments that hold nothing else."""
    extras = {"the kernel alone": "", "every sandbox backend": "[docker,e2b,modal]", "every plugin": "[all]"}
    with scratch(overhead_project(1)) as folder:
        sides = {}
        for number, (name, extra) in enumerate(extras.items()):
            program = make_environment(folder / f"env{number}", [f"{REPO}{extra}"]) / "niceeval"
            sides[name] = lambda program=program: timed([program, "exp", "bench"], folder)
        timings = side_by_side(sides, rounds=15)
    alone, *others = (timing.seconds for timing in timings.values())
    report(
        "start, by what is installed", timings, "{:+.1%} and {:+.1%}".format(*(s / alone - 1 for s in others))
    )


def overhead() -> None:
    timings, us, them = compare(10_000, rounds=5)
    ratios = f"{them.seconds / us.seconds:.2f}x faster", f"{us.megabytes / them.megabytes:.2f} of its memory"
    report("overhead: 10,000 cases", timings, *ratios)


def scale() -> None:
    with scratch(overhead_project(10_000)) as small, scratch(overhead_project(100_000)) as large:
        sides = {"10,000": lambda: ours(small, 10_000), "100,000": lambda: ours(large, 100_000)}
        timings = side_by_side(sides, rounds=3)
    report("scale", timings, f"{timings['100,000'].seconds / timings['10,000'].seconds:.1f}x as long")


def http() -> None:
    cases, concurrency, ideal = 2000, 200, 1.0
    session = "aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))"
    peer = pydantic_evals_script(cases, concurrency, task=HTTP_PEER_TASK, around=session)
    with (
        scratch({**http_project(cases, concurrency), "peer.py": peer, "server.py": HTTP_SERVER}) as folder,
        subprocess.Popen(
            [sys.executable, "server.py"], cwd=folder, stdout=subprocess.PIPE, text=True
        ) as server,
    ):
        try:
            env = {"AGENT_URL": server.stdout.readline().strip()}
            sides = {
                "niceeval": lambda: ours(folder, cases, env),
                "pydantic-evals": lambda: theirs(folder, cases, env),
            }
            timings = side_by_side(sides, rounds=7)
        finally:
            server.kill()
    us, them = (timing.seconds - ideal for timing in timings.values())
    report(
        "http: 2,000 cases, a 100 ms agent, 200 at once",
        timings,
        f"{us / them:.2f} of its time above the ideal 1 s",
    )


if __name__ == "__main__":
    workloads = {workload.__name__: workload for workload in (start, plugins, overhead, scale, http)}
    for name in sys.argv[1:] or workloads:
        workloads[name]()
