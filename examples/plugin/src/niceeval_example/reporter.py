"""A report in the Test Anything Protocol."""

from pathlib import Path

from niceeval.records import Run, caveats
from niceeval.reporters import Reporter


class Tap(Reporter):
    def __init__(self, path: str | Path = ".niceeval/report.tap") -> None:
        self._path = Path(path)

    def run_finished(self, run: Run) -> None:
        results = list(run.tally.evals())
        lines = ["TAP version 14", f"1..{len(results)}"]
        for result in results:
            status = "ok" if result.verdict in ("passed", "skipped") else "not ok"
            name = ascii(f"{result.arm['id']} {result.id}").replace("#", r"\#")
            lines.append(f"{status} - {name}{' # SKIP' if result.verdict == 'skipped' else ''}")
        if not run.summary["complete"]:
            lines.append(f"Bail out! {' '.join(caveats(run.summary))}")
        (run.root / self._path).write_text("\n".join(lines) + "\n", encoding="utf-8")
