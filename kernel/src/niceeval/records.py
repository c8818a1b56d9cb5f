"""Reads saved runs, through the same folding and explaining code as the console."""

from niceeval._cli.opening import open_run
from niceeval._hooks.protocols import Cause, Found, Search, Searchable, Where
from niceeval._model.calls import ToolCall
from niceeval._model.codec import SavedAttempt
from niceeval._model.errors import RecordError
from niceeval._model.records import (
    VERDICTS,
    ArmInfo,
    AssertionRecord,
    AttemptRecord,
    AttemptRow,
    RunInfo,
    Span,
    TurnRecord,
    Verdict,
)
from niceeval._model.verdict import standing
from niceeval._reading.comparison import Comparison, compare, format_difference, paired_rate
from niceeval._reading.derived import AttemptView, trace_document
from niceeval._reading.explain import Explanation, describe_event, explain, preview
from niceeval._reading.figures import arm_figures, caveats, format_cost, format_usage
from niceeval._reading.run import Run, find_run, record_folders
from niceeval._reading.searching import urgency
from niceeval._reading.sides import Side, doubts_about, notes_about
from niceeval._reading.summary import ArmSummary, Summary, is_green
from niceeval._reading.tally import ArmTally, EvalTally, Tally
from niceeval._reading.text import MARKS, attempt_lines, format_duration, headline, printable
from niceeval._support.root import find_root

__all__ = [
    "MARKS",
    "VERDICTS",
    "ArmInfo",
    "ArmSummary",
    "ArmTally",
    "AssertionRecord",
    "AttemptRecord",
    "AttemptRow",
    "AttemptView",
    "Cause",
    "Comparison",
    "EvalTally",
    "Explanation",
    "Found",
    "RecordError",
    "Run",
    "RunInfo",
    "SavedAttempt",
    "Search",
    "Searchable",
    "Side",
    "Span",
    "Summary",
    "Tally",
    "ToolCall",
    "TurnRecord",
    "Verdict",
    "Where",
    "arm_figures",
    "attempt_lines",
    "caveats",
    "compare",
    "describe_event",
    "doubts_about",
    "explain",
    "find_root",
    "find_run",
    "format_cost",
    "format_difference",
    "format_duration",
    "format_usage",
    "headline",
    "is_green",
    "notes_about",
    "open_run",
    "paired_rate",
    "preview",
    "printable",
    "record_folders",
    "standing",
    "trace_document",
    "urgency",
]
