"""Makes received spans fit to save, and knows which turns still lack theirs."""

import functools
from collections import defaultdict
from collections.abc import Sequence

from niceeval._authoring.stage import Services
from niceeval._authoring.state import AttemptState
from niceeval._model.codec import SavedAttempt
from niceeval._model.records import Span
from niceeval._model.redaction import Redactor
from niceeval._model.saveable import Json
from niceeval._reading.agent_time import span_cost
from niceeval._reading.reporting import Reporter

_HEADERS = ("http.request.header.", "http.response.header.")


class RunningAttempts(set[AttemptState]):
    """Remembers each attempt's own secrets, since its spans may come after it has ended."""

    def __init__(self) -> None:
        self._ended: dict[str, dict[str, str]] = {}

    def remove(self, attempt: AttemptState) -> None:
        super().remove(attempt)
        if attempt.trace_id and attempt.secrets:
            self._ended[attempt.trace_id] = attempt.secrets

    def secrets(self, trace_id: str) -> dict[str, str]:
        running = (attempt.secrets for attempt in self if attempt.trace_id == trace_id)
        return dict(self._ended.get(trace_id) or next(running, {}))


class Traces(Reporter):
    """The runner and the recorder use this only in a run that has a tracer."""

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.running = RunningAttempts()
        self.interrupted = False
        self.awaited: set[str] = set()
        """The span ids of the finished turns under which nothing has come."""
        self._finished: set[str] = set()
        self._early_parents: dict[str, set[str | None]] = defaultdict(set)

    def attempt_finished(self, attempt: SavedAttempt) -> None:
        trace_id = attempt.record.get("trace_id", "")
        if trace_id.startswith(self._prefix):
            self._finished.add(trace_id)
            answered = self._early_parents.pop(trace_id, ())
            sent = (turn["span_id"] for turn in attempt.record["turns"] if "span_id" in turn)
            self.awaited.update(id for id in sent if id not in answered)

    def receive(self, trace_id: str, spans: Sequence[Span], services: Services) -> list[Span]:
        """Returns them priced and redacted."""
        parents = {span["parent_id"] for span in spans}
        if trace_id in self._finished:
            self.awaited.difference_update(parents)
        else:
            self._early_parents[trace_id] |= parents
        redactor = services.redactor.with_secrets(self.running.secrets(trace_id))
        safe = []
        for span in spans:
            attributes = {key: _header(key, value, redactor) for key, value in span["attributes"].items()}
            copy: Span = {
                **span,
                "name": redactor.text(span["name"]),
                "attributes": redactor.data(attributes),
            }
            if (cost := span_cost(span, services.prices)) is not None:
                copy["cost_usd"] = cost
            safe.append(copy)
        return safe


def _header(key: str, value: Json, redactor: Redactor) -> Json:
    if not key.startswith(_HEADERS):
        return value
    return redactor.data([key.split(".", 3)[3].replace("_", "-"), value])[1]


@functools.cache
def traces_of(trace_prefix: str) -> Traces:
    return Traces(trace_prefix)


def turns_awaiting_spans(trace_prefix: str) -> int:
    """How many finished turns sent a traceparent and have no span yet. 0 once the run is interrupted."""
    traces = traces_of(trace_prefix)
    return 0 if traces.interrupted else len(traces.awaited)
