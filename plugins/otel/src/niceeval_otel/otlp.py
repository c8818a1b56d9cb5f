"""Reads the body of an OTLP export, in protobuf or JSON."""

import base64
import json
import math
import zlib
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from google.protobuf.json_format import ParseDict, ParseError
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from niceeval.records import Span

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_BYTES = 32 * 2**20
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


class Refused(Exception):
    def __init__(self, status: int, why: str) -> None:
        super().__init__(why)
        self.status = status


def too_large() -> Refused:
    return Refused(413, f"it is over {MAX_BYTES >> 20} MiB. Lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE.")


def read_export(body: bytes, content_type: str, encoding: str) -> dict[str, list[Span]]:
    """The spans by trace id. An export is taken whole or not at all."""
    if content_type not in (PROTOBUF, JSON):
        raise Refused(415, f"its Content-Type is neither {PROTOBUF} nor {JSON}.")
    if encoding in ("gzip", "deflate"):
        body = _inflate(body)
    elif encoding != "identity":
        raise Refused(415, "its Content-Encoding is neither gzip nor deflate.")
    try:
        export = _from_json(body) if content_type == JSON else ExportTraceServiceRequest.FromString(body)
    except (DecodeError, ParseError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        # The parsers' own messages quote the body, cut short before it could be redacted.
        raise Refused(400, f"it is not an OTLP trace export in {content_type}.") from None
    traces = defaultdict(list)
    for resource in export.resource_spans:
        service = _attributes(pair for pair in resource.resource.attributes if pair.key == "service.name")
        for scope in resource.scope_spans:
            for span in scope.spans:
                if len(span.trace_id) != 16 or len(span.span_id) != 8:
                    raise Refused(400, "a span lacks a trace id of 16 bytes or a span id of 8.")
                traces[span.trace_id.hex()].append(_span(span, service))
    return traces


def _inflate(body: bytes) -> bytes:
    inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        inflated = inflater.decompress(body, MAX_BYTES + 1)
    except zlib.error:
        inflated = b""
    if len(inflated) > MAX_BYTES:
        raise too_large()
    if not inflater.eof or inflater.unused_data:
        raise Refused(400, "its compressed body is damaged.")
    return inflated


def _from_json(body: bytes) -> ExportTraceServiceRequest:
    """OTLP's JSON is protobuf's, but for ids in hex. Older exports name the envelope otherwise."""
    document = json.loads(body)
    resources = document.get("resourceSpans", document.get("batches"))
    if resources is None and document:
        raise KeyError("resourceSpans")
    for resource in resources or ():
        scopes = resource.setdefault("scopeSpans", resource.get("instrumentationLibrarySpans"))
        for scope in scopes or ():
            for span in scope.get("spans") or ():
                for key, digits in _ID_DIGITS.items():
                    if len(span.get(key) or "") == digits:
                        span[key] = base64.b64encode(bytes.fromhex(span[key])).decode()
    return ParseDict({"resourceSpans": resources}, ExportTraceServiceRequest(), ignore_unknown_fields=True)


def _span(span: trace_pb2.Span, service: dict[str, Any]) -> Span:
    attributes = service | _attributes(span.attributes)
    if span.status.message:
        attributes["otel.status_description"] = span.status.message
    if span.events:
        attributes["otel.events"] = [
            {"name": e.name, "time": e.time_unix_nano / 1e9, "attributes": _attributes(e.attributes)}
            for e in span.events
        ]
    return {
        "span_id": span.span_id.hex(),
        "parent_id": span.parent_span_id.hex() or None,
        "name": span.name,
        "start": span.start_time_unix_nano / 1e9,
        "duration": max(span.end_time_unix_nano - span.start_time_unix_nano, 0) / 1e9,
        "failed": span.status.code == trace_pb2.Status.STATUS_CODE_ERROR,
        "attributes": attributes,
    }


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            # Text, not base64, so that redaction still finds a secret inside.
            return value.bytes_value.decode(errors="backslashreplace")
        case "double_value" if not math.isfinite(value.double_value):
            return repr(value.double_value)
        case field:
            return getattr(value, field)
