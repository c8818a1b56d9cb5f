"""`summary.json`: a run's figures, and the marker that makes its folder a record."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypedDict

from niceeval._model.records import FORMAT_VERSION, VERDICTS, RunInfo
from niceeval._model.usage import USAGE_FIELDS
from niceeval._reading import statistics
from niceeval._reading.tally import ArmTally, EvalTally, Tally, UsageTotal

_LISTED = 100


class Mean(TypedDict):
    """A mean, beside how many of the attempts had a value."""

    mean: float | None
    known: int
    of: int


class MeanScore(Mean):
    ci95: tuple[float, float] | None
    """Over evals. `None` unless at least two of them differ in score."""


class ArmSummary(TypedDict):
    id: str
    counts: dict[str, int]
    attempts: dict[str, int]
    pass_rate: float | None
    stderr: float | None
    ci95: tuple[float, float] | None
    pass_at_k: dict[str, float]
    pass_hat_k: dict[str, float]
    score: MeanScore | None
    measurements: dict[str, Mean]
    flaky: list[str]
    """The first hundred evals that both passed and did not."""
    flaky_count: int
    latency: dict[str, float] | None
    usage: dict[str, float | None] | None
    """Sums of what was reported, with `attempts` that reported usage and `priced` ones."""
    opponent_usage: dict[str, float | None] | None
    judge_usage: dict[str, float | None] | None
    warnings: int
    undecided: int


class Summary(TypedDict):
    format_version: int
    complete: bool
    finished_at: str | None
    """`None` for a run that is still going, or was killed."""
    counts: dict[str, int]
    unfinished: int
    """Planned evals that have no verdict yet."""
    problems: list[str]
    experiments: list[ArmSummary]
    run: RunInfo


def summarise(
    info: RunInfo, tally: Tally, finished_at: str | None = None, problems: Sequence[str] = ()
) -> Summary:
    arms = [_summarise_arm(arm) for arm in tally.arms.values()]
    counts: dict[str, int] = {verdict: sum(arm["counts"][verdict] for arm in arms) for verdict in VERDICTS}
    return {
        "format_version": FORMAT_VERSION,
        "complete": all(arm.complete for arm in tally.arms.values()),
        "finished_at": finished_at,
        "counts": counts,
        "unfinished": sum(arm["planned"] for arm in info["arms"]) - sum(counts.values()),
        "problems": list(problems),
        "experiments": arms,
        "run": info,
    }


def is_green(summary: Summary) -> bool:
    counts = summary["counts"]
    return summary["complete"] and not (counts["failed"] or counts["errored"] or summary["problems"])


def _summarise_arm(arm: ArmTally) -> ArmSummary:
    evals = list(arm.evals.values())
    shapes = Counter([(tally.passed, tally.failed, tally.errored, tally.skipped) for tally in evals])
    attempts: dict[str, int] = {
        v: sum(shape[i] * n for shape, n in shapes.items()) for i, v in enumerate(VERDICTS)
    }
    verdicts = Counter([tally.verdict for tally in evals])
    rates = [rate for tally in evals if (rate := tally.rate) is not None]
    flaky = [tally.id for tally in evals if tally.flaky] if arm.info["runs"] > 1 else []
    durations = sorted(arm.durations)
    return {
        "id": arm.info["id"],
        "counts": {verdict: verdicts[verdict] for verdict in VERDICTS},
        "attempts": attempts,
        "pass_rate": statistics.mean(rates),
        "stderr": statistics.standard_error(rates),
        "ci95": statistics.rate_interval(rates),
        "pass_at_k": {} if arm.info["early_exit"] else _by_k(shapes, statistics.pass_at_k),
        "pass_hat_k": {} if arm.info["early_exit"] else _by_k(shapes, statistics.pass_hat_k),
        "score": _mean_score(evals),
        "measurements": {
            name: {"mean": total / known if known else None, "known": int(known), "of": int(asked)}
            for name, (total, known, asked) in list(arm.measurements.items())[:_LISTED]
        },
        "flaky": sorted(flaky)[:_LISTED],
        "flaky_count": len(flaky),
        "latency": {f"p{p}": statistics.percentile(durations, p / 100) for p in (50, 90, 95, 99)}
        if durations
        else None,
        "usage": _usage(arm.usage),
        "opponent_usage": _usage(arm.opponent_usage),
        "judge_usage": _usage(arm.judge_usage),
        "warnings": arm.warnings,
        "undecided": arm.undecided,
    }


def _by_k(
    shapes: Counter[tuple[int, int, int, int]], chance: Callable[[int, int, int], float]
) -> dict[str, float]:
    """Averages over evals, for each k that every one of them has enough attempts for."""
    groups = [(sum(shape[:3]), shape[0], n) for shape, n in shapes.items() if any(shape[:3])]
    evals = sum(n for _, _, n in groups)
    most = min((attempts for attempts, _, _ in groups), default=0)
    return {
        str(k): math.fsum(chance(attempts, passes, k) * n for attempts, passes, n in groups) / evals
        for k in range(1, min(most, _LISTED) + 1)
    }


def _mean_score(evals: list[EvalTally]) -> MeanScore | None:
    scored = [tally for tally in evals if tally.scores]
    if not scored:
        return None
    attempts = [score for tally in scored for score in tally.scores or ()]
    means = [score for tally in scored if (score := tally.score) is not None]
    return {
        "mean": statistics.mean(means),
        "ci95": statistics.mean_interval(means),
        "known": len(attempts) - attempts.count(None),
        "of": len(attempts),
    }


def _usage(total: UsageTotal) -> dict[str, float | None] | None:
    if not total.attempts:
        return None
    sums = {name: total.sums.get(name) for name in USAGE_FIELDS}
    return {**sums, "attempts": total.attempts, "priced": total.priced}
