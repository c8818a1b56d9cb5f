"""`niceeval query`."""

import sys
from collections.abc import Iterator

import click

from niceeval._cli.opening import open_run
from niceeval._hooks.protocols import Where
from niceeval._model.codec import encode
from niceeval._model.records import VERDICTS, AttemptRecord, AttemptRow, Verdict
from niceeval._reading.derived import AttemptView
from niceeval._reading.explain import with_calls
from niceeval._reading.run import Run
from niceeval._reading.selection import by_prefix, literal_start
from niceeval._reading.terminal import render
from niceeval._reading.text import format_duration, format_table


@click.command("query")
@click.argument("run_name", metavar="[RUN]", required=False)
@click.option("--verdict", type=click.Choice(VERDICTS), help="Only attempts with this verdict.")
@click.option("--eval", "prefix", metavar="PREFIX", help="Only evals whose id starts with this.")
@click.option("--format", "form", type=click.Choice(["table", "jsonl"]), default="table", show_default=True)
def command(run_name: str | None, verdict: Verdict | None, prefix: str | None, form: str) -> None:
    """List a run's attempts."""
    with open_run(run_name) as run:
        where = Where(verdict=verdict, prefix=prefix and literal_start(prefix))
        wanted = _matching_ids(run, prefix)
        if form == "jsonl":
            for attempt in run.attempts(where):
                if wanted is None or attempt.row.eval in wanted:
                    sys.stdout.buffer.write(encode(_standalone(attempt.record)) + b"\n")
        else:
            rows = (row for row in run.rows(where) if wanted is None or row.eval in wanted)
            print(render(format_table(list(_table(rows)))))


def _matching_ids(run: Run, prefix: str | None) -> set[str] | None:
    return (
        by_prefix(prefix, (row.eval for row in run.rows(Where(prefix=literal_start(prefix)))))
        if prefix
        else None
    )


def _standalone(record: AttemptRecord) -> AttemptRecord:
    view = AttemptView(record)
    return {**record, "assertions": [with_calls(assertion, view) for assertion in record["assertions"]]}


def _table(rows: Iterator[AttemptRow]) -> Iterator[list[str]]:
    yield ["experiment", "eval", "attempt", "verdict", "score", "duration", "cause"]
    for row in rows:
        score = "" if row.score is None else f"{row.score:g}"
        yield [
            row.experiment,
            row.eval,
            str(row.attempt),
            row.verdict,
            score,
            format_duration(row.duration),
            row.cause or "",
        ]
