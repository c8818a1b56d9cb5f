"""Reads saved runs, through the same folding and explaining code as the console."""

from niceeval._hooks.protocols import Where
from niceeval._model.codec import SavedAttempt
from niceeval._model.errors import RecordError
from niceeval._model.records import AssertionRecord, AttemptRecord, AttemptRow, RunInfo, Span
from niceeval._model.verdict import standing
from niceeval._reading.derived import AttemptView, trace
from niceeval._reading.explain import Explanation, explain, preview
from niceeval._reading.figures import arm_figures, caveats, format_cost, format_usage
from niceeval._reading.run import Run, find_run, record_folders
from niceeval._reading.summary import ArmSummary, Summary
from niceeval._reading.tally import EvalTally
from niceeval._reading.text import attempt_lines, format_duration, headline
from niceeval._support.root import find_root

__all__ = [
    "ArmSummary",
    "AssertionRecord",
    "AttemptRecord",
    "AttemptRow",
    "AttemptView",
    "EvalTally",
    "Explanation",
    "RecordError",
    "Run",
    "RunInfo",
    "SavedAttempt",
    "Span",
    "Summary",
    "Where",
    "arm_figures",
    "attempt_lines",
    "caveats",
    "explain",
    "find_root",
    "find_run",
    "format_cost",
    "format_duration",
    "format_usage",
    "headline",
    "preview",
    "record_folders",
    "standing",
    "trace",
]
