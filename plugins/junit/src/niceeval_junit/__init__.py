"""JUnit XML reports."""

from pathlib import Path
from typing import TYPE_CHECKING

from niceeval.plugin import Factories, hookimpl
from niceeval.reporters import Reporter

if TYPE_CHECKING:
    from niceeval.records import Run

__all__ = ["JUnit"]


class JUnit(Reporter):
    """Writes the report when the run ends. A relative path starts at the project's folder."""

    def __init__(self, path: str | Path = ".niceeval/junit.xml") -> None:
        self.path = Path(path)

    def run_started(self, run: "Run") -> None:
        # If this run is killed, an earlier green report must not speak for it.
        (run.root / self.path).unlink(missing_ok=True)

    def run_finished(self, run: "Run") -> None:
        from niceeval_junit.report import write_report

        write_report(run, run.root / self.path)


@hookimpl
def niceeval_reporters() -> Factories:
    return {"junit": JUnit}
