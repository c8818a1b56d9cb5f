"""`niceeval exp --dry`: the plan, and what it should cost."""

from collections import defaultdict

from niceeval._hooks.protocols import Where
from niceeval._reading.figures import format_cost
from niceeval._reading.reporting import LINE_EACH_UP_TO
from niceeval._reading.run import readable_runs
from niceeval._reading.terminal import render
from niceeval._running.invocation import Invocation
from niceeval._running.plan import Arm


def print_plan(invocation: Invocation) -> None:
    lines = []
    for arm in invocation.arms:
        left = {found.id: arm.runs - len(invocation.done.get((arm.id, found.id), ())) for found in arm.evals}
        model = f", model {arm.stage.model}" if arm.stage.model else ""
        bound = "up to " if arm.early_exit else ""
        lines.append(
            f"{arm.id}: agent {arm.stage.agent.name}{model}; "
            f"{len(arm.evals):,} evals × {arm.runs} runs, {bound}{sum(left.values()):,} attempts to run"
        )
        lines += [f"  {f.id}{'  (fails to import)' if f.error else ''}" for f in arm.evals[:LINE_EACH_UP_TO]]
        if len(arm.evals) > LINE_EACH_UP_TO:
            lines.append(f"  … and {len(arm.evals) - LINE_EACH_UP_TO:,} more")
        lines.append(f"Estimated cost: {_estimate(invocation, arm, left)}")
    print(render(lines))


def _estimate(invocation: Invocation, arm: Arm, left: dict[str, int]) -> str:
    """Each eval costs what it did last time; a new one, the mean of the others."""
    for run in readable_runs(invocation.project.root):
        alike = (arm.id, arm.stage.agent.name, arm.stage.model)
        if run.info["replay_of"] or all((a["id"], a["agent"], a["model"]) != alike for a in run.info["arms"]):
            continue
        costs: dict[str, list[float]] = defaultdict(list)
        with run:
            for row in run.rows(Where(arm.id)):
                parts = [
                    usage["cost_usd"] for usage in (row.usage, row.opponent_usage, row.judge_usage) if usage
                ]
                if row.usage and None not in parts:
                    costs[row.eval].append(sum(filter(None, parts)))
        if means := {id: sum(paid) / len(paid) for id, paid in costs.items()}:
            usual = sum(means.values()) / len(means)
            return (
                f"{format_cost(sum(means.get(id, usual) * n for id, n in left.items()))}, going by {run.name}"
            )
    return "unknown, since no earlier run of this arm has a known cost"
