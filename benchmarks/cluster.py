"""What a second Dask worker gains, and where the coordinator saturates.

python benchmarks/cluster.py [--small]
"""

import sys
from pathlib import Path

from common import NICEEVAL, Timing, report, scratch, side_by_side, timed

PROJECT = {
    "niceeval.config.py": """
        import os, time
        from niceeval import define_config
        from niceeval.reporters import Reporter
        from niceeval_dask import dask_executor

        class Clocks(Reporter):
            def run_started(self, run):
                self.began = time.perf_counter(), time.process_time()

            def attempt_finished(self, attempt):
                self.ended = time.perf_counter(), time.process_time()

            def run_finished(self, run):
                print("clocks", *(end - start for start, end in zip(self.began, self.ended)))

        workers = int(os.environ["WORKERS"])
        config = define_config(
            executor=dask_executor(workers=workers) if workers else "in-process",
            reporters=["console", Clocks()],
            max_concurrency=int(os.environ["CONCURRENCY"]),
        )
    """,
    "experiments/e.py": """
        import asyncio, os, random
        from niceeval import define_experiment
        from niceeval.adapter import define_agent

        LATENCY = float(os.environ["LATENCY"])

        @define_agent(name="echo")
        async def echo(input, ctx):
            if LATENCY:
                await asyncio.sleep(LATENCY * random.uniform(0.5, 1.5))
            return input.text

        experiment = define_experiment(agent=echo)
    """,
    "evals/work.eval.py": """
        import os
        from niceeval import define_eval
        from niceeval.expect import equals

        STEPS = int(os.environ["STEPS"])

        @define_eval(cases=range(int(os.environ["ATTEMPTS"])))
        async def test(t, case):
            await t.send(str(case))
            sum(n * n for n in range(STEPS))
            t.check(t.reply, equals(str(case)))
    """,
}


def run(folder: Path, **settings: float) -> Timing:
    env = {name.upper(): str(value) for name, value in ({"steps": 0, "latency": 0} | settings).items()}
    return timed([NICEEVAL, "exp", "e", "--quiet"], folder, env)


def clocks(timing: Timing) -> list[float]:
    """The coordinator's wall and CPU seconds, from the first attempt to the last."""
    return [float(word) for word in timing.output.rpartition("clocks ")[2].split()[:2]]


def cpu_bound(folder: Path, attempts: int, rounds: int) -> None:
    names = ("in-process", "one worker", "two workers")
    timings = side_by_side(
        {
            name: lambda n=n: run(folder, workers=n, attempts=attempts, concurrency=8, steps=2_000_000)
            for n, name in enumerate(names)
        },
        rounds,
        warm=False,
    )
    plain, one, two = timings.values()
    report(
        f"{attempts} CPU-bound attempts",
        timings,
        f"two workers are {one.seconds / two.seconds:.2f}× as fast as one, "
        f"and {plain.seconds / two.seconds:.2f}× as fast as in-process",
        f"without start-up, {clocks(one)[0] / clocks(two)[0]:.2f}× "
        f"and {clocks(plain)[0] / clocks(two)[0]:.2f}×",
        f"starting and stopping two workers takes {two.seconds - clocks(two)[0]:.1f} s",
    )


def saturation(folder: Path, attempts: int) -> None:
    """Attempts that end one by one cost the most: each has a message and a commit to itself."""
    for kind, count, latency in (("instant", attempts, 0), ("50 ms", attempts // 5, 0.05)):
        timing = run(folder, workers=2, attempts=count, concurrency=16 if latency else 256, latency=latency)
        each = clocks(timing)[1] / count
        report(
            f"{count:,} {kind} attempts",
            {"two workers": timing},
            f"the coordinator spends {each * 1e6:.0f} µs of CPU on each, so it saturates near "
            f"{1 / each:,.0f} attempts a second, or {10 / each:,.0f} ten-second attempts at once",
        )


if __name__ == "__main__":
    small = "--small" in sys.argv
    with scratch(PROJECT) as project:
        cpu_bound(project, 16 if small else 400, 1 if small else 3)
        saturation(project, 5_000 if small else 50_000)
