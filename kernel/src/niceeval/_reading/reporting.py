"""What a reporter is told, and the listing of evals that the console and `show` share."""

from collections import Counter
from collections.abc import Iterator

from niceeval._model.codec import SavedAttempt
from niceeval._model.verdict import row_of
from niceeval._reading.run import Run
from niceeval._reading.tally import EvalTally
from niceeval._reading.text import attempt_lines, headline

LINE_EACH_UP_TO = 200
_DETAILED = 50
_DETAILED_PER_CAUSE = 3
_LISTED = 300


class Reporter:
    """Override what you need. If a method raises, the run goes on without it and exits with 1."""

    def run_started(self, run: Run) -> None:
        """`run.info` holds the plan."""

    def attempt_finished(self, attempt: SavedAttempt) -> None:
        """The attempt is already durable, and redacted."""

    def eval_finished(self, result: EvalTally) -> None:
        """One arm has run every attempt of this eval."""

    def run_finished(self, run: Run) -> None:
        """Also after an interrupt. `run.summary` and `run.tally` are final."""


class Listing:
    """A line for each eval in a small run. In a large one, only those with something to explain."""

    def __init__(self, run: Run, *, quiet: bool = False) -> None:
        self._run = run
        self._name_arms = len(run.info["arms"]) > 1
        self._each = not quiet and sum(arm["planned"] for arm in run.info["arms"]) <= LINE_EACH_UP_TO
        self._causes: Counter[str] = Counter()
        self._said: set[str] = set()
        self._listed: Counter[bool] = Counter()
        self._left_out = 0

    def lines(self, result: EvalTally) -> list[str]:
        if not self._each:
            if result.weight < 2:
                return []
            # Warnings have a smaller allowance of their own, so that they cannot crowd out failures.
            red = result.verdict not in ("passed", "skipped")
            self._listed[red] += 1
            if self._listed[red] > (_LISTED if red else _DETAILED_PER_CAUSE * 3):
                self._left_out += 1
                return []
        return [f"  {headline(result, self._name_arms)}", *(f"    {line}" for line in self._details(result))]

    def _details(self, result: EvalTally) -> Iterator[str]:
        record = self._run.telling_attempt(result)
        if record is None:
            return
        row = row_of(record)
        cause = row.cause or f"{record['source']}: {row.verdict}"
        self._causes[cause] += 1
        brief = self._causes[cause] > _DETAILED_PER_CAUSE or len(self._causes) > _DETAILED
        yield from attempt_lines(record, self._run, brief=brief, said=self._said)

    def closing(self) -> list[str]:
        if not self._left_out:
            return []
        return [
            f"  … and {self._left_out:,} more. List them with `niceeval query --verdict failed` (or errored)."
        ]
