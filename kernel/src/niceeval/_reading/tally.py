"""The one fold from attempts to evals and arms. Every report and the exit status read it."""

from array import array
from collections.abc import Iterable, Iterator

from niceeval._model.records import ArmInfo, AttemptRow, UsageRecord, Verdict
from niceeval._model.usage import USAGE_FIELDS


class EvalTally:
    """One eval in one arm."""

    __slots__ = (
        "arm",
        "case_hash",
        "cost",
        "duration",
        "errored",
        "failed",
        "finished",
        "id",
        "interrupted",
        "passed",
        "priced",
        "required",
        "scores",
        "skipped",
        "telling",
        "weight",
    )

    def __init__(self, arm: ArmInfo, row: AttemptRow) -> None:
        self.arm, self.id, self.case_hash = arm, row.eval, row.case_hash
        self.required = row.pass_rate or 1.0
        self.passed = self.failed = self.errored = self.skipped = 0
        self.duration = self.cost = 0.0
        self.priced = 0
        """How many attempts `cost` covers."""
        self.interrupted = self.finished = False
        self.scores: list[float | None] | None = None
        self.telling = row.attempt
        """The attempt that best explains the result."""
        self.weight = 0
        """0 while no attempt has anything to explain."""

    @property
    def counted(self) -> int:
        """A pass rate's denominator: errors stay in it, skips do not."""
        return self.passed + self.failed + self.errored

    @property
    def rate(self) -> float | None:
        return self.passed / counted if (counted := self.counted) else None

    @property
    def score(self) -> float | None:
        """The mean of the attempts that have a score."""
        known = [score for score in self.scores or () if score is not None]
        return sum(known) / len(known) if known else None

    @property
    def flaky(self) -> bool:
        return 0 < self.passed < self.counted

    @property
    def verdict(self) -> Verdict | None:
        """`None` while the attempts still missing could change it."""
        if self.finished and not self.failed and not self.errored:
            return "passed" if self.passed else "skipped"
        passed, counted = self.passed, self.counted
        missing = 0 if self.finished else self.arm["runs"] - counted - self.skipped
        if self.arm["early_exit"]:
            reachable = passed + missing > 0
        else:
            reachable = passed + missing >= self.required * (counted + missing) - 1e-9
        if counted and not reachable:
            return "failed" if self.failed else "errored"
        return None if missing else "passed" if counted else "skipped"


class UsageTotal:
    """Sums what is known, and counts the attempts whose cost is not."""

    def __init__(self) -> None:
        self.sums: dict[str, float] = {}
        self.attempts = self.priced = 0

    def add(self, usage: UsageRecord) -> None:
        self.attempts += 1
        self.priced += usage["cost_usd"] is not None
        for name in USAGE_FIELDS:
            if (value := usage[name]) is not None:  # type: ignore[literal-required]
                self.sums[name] = self.sums.get(name, 0) + value


class ArmTally:
    def __init__(self, info: ArmInfo) -> None:
        self.info = info
        self.evals: dict[str, EvalTally] = {}
        self.durations = array("d")
        self.usage, self.opponent_usage, self.judge_usage = UsageTotal(), UsageTotal(), UsageTotal()
        self.measurements: dict[str, list[float]] = {}
        """For each name: the sum of the values, how many there are, and how many were asked for."""
        self.warnings = self.undecided = self.unfinished = 0

    def add(self, row: AttemptRow) -> EvalTally:
        tally = self.evals.get(row.eval)
        if tally is None:
            tally = self.evals[row.eval] = EvalTally(self.info, row)
        verdict = row.verdict
        weight = 0
        if verdict == "passed":
            tally.passed += 1
        elif verdict == "failed":
            tally.failed += 1
            weight = 4
        elif verdict == "errored":
            tally.errored += 1
            weight = 3
        else:
            tally.skipped += 1
            weight = 1
        done = tally.passed + tally.failed + tally.errored + tally.skipped
        tally.finished = done >= self.info["runs"] or (self.info["early_exit"] and tally.passed > 0)
        if row.warnings or row.undecided:
            self.warnings += row.warnings
            self.undecided += row.undecided
            weight = max(weight, 2)
        if weight > tally.weight:
            tally.weight, tally.telling = weight, row.attempt
        tally.duration += row.duration
        if row.unfinished:
            self.unfinished += 1
            tally.interrupted = True
        elif verdict != "skipped":
            self.durations.append(row.duration)
        if row.scored and verdict != "skipped":
            tally.scores = tally.scores or []
            tally.scores.append(row.score)
        if row.usage:
            self.usage.add(row.usage)
            if (cost := row.usage["cost_usd"]) is not None and verdict != "skipped":
                tally.cost += cost
                tally.priced += 1
        if row.opponent_usage:
            self.opponent_usage.add(row.opponent_usage)
        if row.judge_usage:
            self.judge_usage.add(row.judge_usage)
        for name, value in row.measurements or ():
            totals = self.measurements.setdefault(name, [0.0, 0, 0])
            totals[0] += value or 0
            totals[1] += value is not None
            totals[2] += 1
        return tally

    @property
    def complete(self) -> bool:
        return (
            not self.unfinished
            and len(self.evals) >= self.info["planned"]
            and all(tally.finished for tally in self.evals.values())
        )


class Tally:
    def __init__(self, arms: Iterable[ArmInfo], rows: Iterable[AttemptRow] = ()) -> None:
        self.arms = {arm["id"]: ArmTally(arm) for arm in arms}
        for row in rows:
            self.arms[row.experiment].add(row)

    def add(self, row: AttemptRow) -> EvalTally:
        return self.arms[row.experiment].add(row)

    def evals(self) -> Iterator[EvalTally]:
        for arm in self.arms.values():
            yield from arm.evals.values()
