"""Docker sandboxes against Inspect AI's, and the cost of a diff: python benchmarks/sandbox.py

Needs the engine of `eval "$(.ci/docker start)"`, and micromamba to fetch Docker Compose for Inspect.

sandbox: 16 attempts, 4 at once, each in a fresh container with no network; each writes 5 files,
runs 20 commands and reads 1 file. Inspect asks for engine 24, so its task file lowers that
minimum to run on Debian's 20.10. The target is 10 times Inspect's speed.

diff: what tracking adds to a send that changes 3 of 10,000 files. The target is under a second.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from common import CACHE, NICEEVAL, peer_bin, report, scratch, side_by_side, timed

IMAGE = "niceeval-test-debian"

AGENT = """
    from niceeval.adapter import define_sandbox_agent

    @define_sandbox_agent(name="worker")
    async def worker(input, ctx):
        for n in range(5):
            await ctx.sandbox.write_files({f"file{n}.txt": f"content {n}"})
        for n in range(20):
            result = await ctx.sandbox.run_command("cat", [f"file{n % 5}.txt"])
            assert result.stdout == f"content {n % 5}"
        return await ctx.sandbox.read_text("file4.txt")

    @define_sandbox_agent(name="editor")
    async def editor(input, ctx):
        await ctx.sandbox.run_shell("for n in 1 2 3; do echo changed >>src/$n/$n.py; done")
        return "done"
"""
WORKLOAD = """
    from niceeval import define_eval
    from niceeval.expect import equals

    @define_eval
    async def test(t):
        await t.send("work")
        t.check(t.reply, equals("content 4"))
"""
DIFF = """
    import json, time
    from pathlib import Path
    from niceeval import define_eval

    @define_eval
    async def test(t):
        files = {f"src/{n // 100}/{n % 100}.py": f"x = {n}\\n" * 100 for n in range(10_000)}
        await t.sandbox.write_files(files)
        seconds = []
        for _ in range(2):
            began = time.perf_counter()
            await t.send("edit")
            seconds.append(time.perf_counter() - began)
        t.changed_paths([f"src/{n}/{n}.py" for n in (1, 2, 3)])
        Path("seconds.json").write_text(json.dumps(seconds))
"""
INSPECT_TASK = """
    from inspect_ai import Task, task
    from inspect_ai.dataset import Sample
    from inspect_ai.scorer import exact
    from inspect_ai.solver import solver
    from inspect_ai.util import sandbox
    from inspect_ai.util._sandbox.docker import prereqs

    prereqs.validate_docker_engine.__defaults__ = ("20.10.0",)

    @solver
    def worker():
        async def solve(state, generate):
            for n in range(5):
                await sandbox().write_file(f"file{n}.txt", f"content {n}")
            for n in range(20):
                result = await sandbox().exec(["cat", f"file{n % 5}.txt"])
                assert result.stdout == f"content {n % 5}"
            state.output.completion = await sandbox().read_file("file4.txt")
            return state
        return solve

    @task
    def workload(attempts):
        samples = [Sample(input="work", target="content 4") for _ in range(attempts)]
        return Task(dataset=samples, solver=worker(), scorer=exact(), sandbox=("docker", "compose.yaml"))
"""
COMPOSE = f"""
    services:
      default:
        image: {IMAGE}
        x-local: true
        command: tail -f /dev/null
        init: true
        working_dir: /tmp
        network_mode: none
        stop_grace_period: 1s
"""


def experiment(agent: str) -> str:
    return f"""
        from niceeval import define_experiment
        from niceeval_docker import docker_sandbox

        sandbox = docker_sandbox(image="{IMAGE}", network=False)
        experiment = define_experiment(agent="{agent}", sandbox=sandbox, max_concurrency=4)
    """


def install_compose(home: Path) -> None:
    folder = CACHE / "compose"
    if not folder.exists():
        create = ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "docker-compose=2"]
        subprocess.run(create, check=True)
    plugins = home / ".docker" / "cli-plugins"
    plugins.mkdir(parents=True)
    (plugins / "docker-compose").symlink_to(next(folder.rglob("docker-compose")))


def main(attempts: int, rounds: int) -> None:
    if "DOCKER_HOST" not in os.environ:
        sys.exit('Run: eval "$(.ci/docker start)"')
    env = {"DOCKER_HOST": os.environ["DOCKER_HOST"]}
    files = {
        "adapters/agents.py": AGENT,
        "evals/workload.eval.py": WORKLOAD,
        "evals/diff.eval.py": DIFF,
        "experiments/work.py": experiment("worker"),
        "experiments/edit.py": experiment("editor"),
        "task.py": INSPECT_TASK,
        "compose.yaml": COMPOSE,
    }
    with scratch(files) as folder:
        install_compose(folder)
        inspect = peer_bin("inspect-ai") / "inspect"
        ours = [NICEEVAL, "exp", "work", "workload", "--runs", attempts]
        theirs = [inspect, "eval", "task.py", "-T", f"attempts={attempts}", "--model", "mockllm/model"]
        theirs += ["--max-samples", 4, "--max-sandboxes", 4, "--max-subprocesses", 4, "--display", "none"]
        timings = side_by_side(
            {"niceeval": lambda: timed(ours, folder, env), "Inspect AI": lambda: timed(theirs, folder, env)},
            rounds,
        )
        # Inspect exits with 0 whatever happened to its samples.
        log = timed([inspect, "log", "dump", "--header-only", max(folder.glob("logs/*.eval"))], folder)
        results = json.loads(log.output).get("results")
        if not results or results["scores"][0]["metrics"]["mean"]["value"] != 1:
            sys.exit(f"Inspect did not pass every sample:\n{log.output[-4000:]}")
        ratio = timings["Inspect AI"].seconds / timings["niceeval"].seconds
        report(f"sandbox: {attempts} attempts", timings, f"{ratio:.1f}x Inspect AI's speed")

        timed([NICEEVAL, "exp", "edit", "diff"], folder, env)
        first, second = json.loads((folder / "seconds.json").read_text())
        report("diff: 3 of 10,000 files", {}, f"the first send takes {first:.2f} s, the next {second:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    main(**vars(parser.parse_args()))
