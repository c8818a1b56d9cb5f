"""`niceeval exp`."""

import math
import re
from pathlib import Path
from typing import Any

import click

from niceeval._model.errors import UsageError
from niceeval._running.capture import route_prints
from niceeval._running.invocation import Invocation
from niceeval._running.plan import Request
from niceeval._running.project import Project
from niceeval._support.root import find_root

_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)


def _shard(ctx: click.Context, option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    parts = re.fullmatch(r"(\d+)/(\d+)", text)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise click.BadParameter("write I/N with I from 1 to N, as in 1/3")
    return int(parts[1]), int(parts[2])


@click.command("exp")
@click.argument("experiment")
@click.argument("evals", nargs=-1, metavar="[EVAL]...")
@click.option("--runs", type=_COUNT, metavar="N", help="Attempts of each eval.")
@click.option(
    "--early-exit", is_flag=True, help="Run an eval's attempts in turn, and stop at its first pass."
)
@click.option("--strict", is_flag=True, help="Make soft thresholds gates.")
@click.option("--junit", type=Path, metavar="PATH", help="Write a JUnit report.")
@click.option("--agent", metavar="NAME", help="Test this agent, not the experiment's.")
@click.option("--model", metavar="M", help="Use this model, not the experiment's.")
@click.option("--tag", "tags", multiple=True, metavar="T", help="Only evals with one of these tags.")
@click.option("--max-concurrency", type=_COUNT, metavar="N", help="Attempts at once.")
@click.option("--timeout", type=_AMOUNT, metavar="S", help="Seconds for each attempt.")
@click.option("--budget", type=_AMOUNT, metavar="USD", help="Start no attempt once this much is spent.")
@click.option("--dry", is_flag=True, help="Print the plan and run nothing.")
@click.option("--quiet", is_flag=True, help="Print only what needs attention, and the summary.")
@click.option("--resume", is_flag=True, help="Run only what the latest run lacks.")
@click.option("--failed", is_flag=True, help="Run again what failed or errored when it last ran.")
@click.option("--replay", metavar="RUN", help="Check that run's recorded turns, and call no agent.")
@click.option("--shard", callback=_shard, metavar="I/N", help="Run one of N equal parts.")
@click.option("--keep-sandbox", is_flag=True, help="Keep the sandbox of each attempt that does not pass.")
def command(junit: Path | None, dry: bool, quiet: bool, resume: bool, failed: bool, **choices: Any) -> int:
    """Run an experiment, or a folder of them.

    EXPERIMENT and EVAL select by whole path segments, or by a glob.
    """
    request = Request(**choices)
    if not all(math.isfinite(amount or 0) for amount in (request.budget, request.timeout)):
        raise UsageError("--budget and --timeout take a finite number.")
    if resume + failed + bool(request.replay) > 1:
        raise UsageError("--resume, --failed and --replay exclude each other. Choose one.")
    project = Project(find_root())
    route_prints(project.services)
    reporters = [{"use": "junit", "path": junit.resolve()}] if junit else []
    invocation = Invocation(project, request, resume=resume, failed=failed, reporters=reporters)
    if not invocation.arms:
        click.echo("Nothing failed or errored when it last ran.")
        return 0
    if dry:
        from niceeval._cli.dry import print_plan

        print_plan(invocation)
        return 0
    return invocation.run(quiet)
