"""The list of runs, and each experiment's figures over time."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from niceeval.records import VERDICTS, ArmSummary, RunInfo, Summary, format_cost, is_green
from niceeval_view.address import Context, Number, Pager, at
from niceeval_view.charts import RATE_AXIS, Axis, Chart, Datum, attempt_cost, cost_axis
from niceeval_view.shelf import Shelf, shortfalls, stamp

RUNS_A_PAGE = 40


class Listed(NamedTuple):
    name: str
    state: str
    started: datetime | None = None
    experiments: Sequence[str] = ()
    notes: Sequence[str] = ()
    counts: dict[str, int] | None = None
    arms: Sequence["ListedArm"] = ()
    damage: str | None = None


class ListedArm(NamedTuple):
    id: str
    experiment: str
    rate: float | None
    interval: Sequence[float] | None
    cost: float | None


class Trend(NamedTuple):
    experiment: str
    arms: list[str]
    rate: Chart
    cost: Chart | None


def state_of(summary: Summary | None) -> str:
    if not summary or not summary["finished_at"]:
        return "unfinished"
    if is_green(summary):
        return "passed"
    counts = summary["counts"]
    return "failed" if counts["failed"] else "errored" if summary["complete"] else "incomplete"


def started(info: RunInfo) -> datetime:
    return datetime.fromisoformat(info["started_at"]).astimezone()


def history(shelf: Shelf, *, page: Number = 0, figures: bool = False) -> Context:
    pager = Pager.over("page", page, RUNS_A_PAGE, len(shelf.folders))
    now = watch_history(shelf)
    runs = [_listed(shelf, name, figures) for name in pager.of(list(shelf.folders))]
    waiting = any(run.counts is None and not run.damage for run in runs)
    return {
        "runs": runs,
        "pager": pager,
        "trends": list(_trends(runs[::-1])),
        "stamp": "" if waiting else now,
    }


def watch_history(shelf: Shelf) -> str:
    return stamp(list(shelf.folders.values())[:RUNS_A_PAGE])


def _listed(shelf: Shelf, name: str, patient: bool) -> Listed:
    try:
        run = shelf.open(name)
        summary, info = shelf.summary(run, patient=patient), run.info
        experiments = {arm["id"]: str(arm["experiment"]) for arm in info["arms"]}
        return Listed(
            name,
            state_of(summary),
            started(info),
            list(dict.fromkeys(experiments.values())),
            shortfalls(info),
            {verdict: int(summary["counts"][verdict]) for verdict in VERDICTS} if summary else None,
            [_listed_arm(arm, experiments[arm["id"]]) for arm in summary["experiments"]] if summary else [],
        )
    # Whatever is wrong with one record, the others are listed.
    except Exception as error:
        return Listed(name, "damaged", damage=str(error))


def _listed_arm(arm: ArmSummary, experiment: str) -> ListedArm:
    rate, interval = arm["pass_rate"], arm["ci95"]
    if rate is None or interval is None:
        return ListedArm(arm["id"], experiment, None, None, attempt_cost(arm))
    low, high = map(float, interval)
    return ListedArm(arm["id"], experiment, float(rate), (low, high), attempt_cost(arm))


def _trends(oldest_first: Sequence[Listed]) -> Iterator[Trend]:
    for experiment in dict.fromkeys(arm.experiment for run in oldest_first[::-1] for arm in run.arms):
        runs = [run for run in oldest_first if experiment in run.experiments]
        if len(runs) < 2:
            continue
        series = list(dict.fromkeys(a.id for run in runs for a in run.arms if a.experiment == experiment))
        last = len(runs) - 1
        rates, costs = [], []
        for place, run in enumerate(runs):
            whole = not run.notes and run.state not in ("unfinished", "incomplete")
            for arm in (arm for arm in run.arms if arm.experiment == experiment):
                number = series.index(arm.id)
                # Side by side, so that equal figures do not hide each other.
                x = place + (number - (len(series) - 1) / 2) * min(0.04 * last, 0.6 / len(series))
                name, address = f"{arm.id}, {run.started:%d %b %H:%M}", at("run", run=run.name)
                if arm.rate is not None:
                    title = f"{name}: {arm.rate:.1%}"
                    rates.append(Datum(x, arm.rate, number, title, address, arm.interval, whole))
                if arm.cost is not None:
                    title = f"{name}: {format_cost(arm.cost)}"
                    costs.append(Datum(x, arm.cost, number, title, address, None, whole))
        ticks = [(end, f"{runs[end].started:%d %b %H:%M}") for end in (0, last)]
        margin = max(0.3, 0.08 * last)
        across = Axis(-margin, last + margin, ticks)
        cost_up = costs and cost_axis([datum.y for datum in costs])
        yield Trend(
            experiment,
            series,
            Chart("Pass rate", across, RATE_AXIS, rates, joined=True),
            Chart("Cost of an attempt", across, cost_up, costs, joined=True) if cost_up else None,
        )
