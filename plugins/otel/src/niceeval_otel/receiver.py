"""The server: it takes exports while a run lasts, and waits at the end for those still due."""

import asyncio
import logging
import os
import sys
import time
from collections.abc import Callable, Sequence

from aiohttp import web
from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]

from niceeval.plugin import UsageError, turns_awaiting_spans
from niceeval.records import Span
from niceeval_otel.otlp import JSON, MAX_BYTES, PROTOBUF, Refused, read_export, too_large

_HOST = "127.0.0.1"
_POLL_SECONDS = 0.02


class Receiver:
    def __init__(self, port: int, wait: float, linger: float) -> None:
        self._port, self._wait, self._linger = port, wait, linger
        self._receiving = self._foreign = self._refused = 0
        self._first_refusal = ""
        self._last_saved: float | None = None

    async def start(self, trace_prefix: str, save: Callable[[str, Sequence[Span]], None]) -> None:
        self._prefix, self._save = trace_prefix, save
        app = web.Application(client_max_size=MAX_BYTES + 1)
        app.router.add_post("/v1/traces", self._export)
        # A client that does not speak HTTP gets its 400, and the console no traceback.
        silent = logging.Logger(__name__, logging.CRITICAL)
        self._server = web.AppRunner(
            app, access_log=None, logger=silent, auto_decompress=False, shutdown_timeout=0.1
        )
        await self._server.setup()
        try:
            await web.TCPSite(self._server, _HOST, self._port).start()
        except OSError as error:
            await self._server.cleanup()
            raise UsageError(
                f"otel_receiver cannot listen on {_HOST}:{self._port}: {os.strerror(error.errno or 0)}. "
                "Stop what holds that port, or choose another with otel_receiver(port=...); 0 takes any."
            ) from None
        # A service that the experiment's setup starts inherits these.
        self._endpoint = f"http://{_HOST}:{self._server.addresses[0][1]}/v1/traces"
        os.environ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] = self._endpoint
        os.environ["OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"] = "http/protobuf"
        os.environ.setdefault("OTEL_BSP_SCHEDULE_DELAY", "100")

    async def _export(self, request: web.Request) -> web.Response:
        self._receiving += 1
        try:
            traces = await _read(request)
        except Refused as refusal:
            self._refused += 1
            self._first_refusal = self._first_refusal or str(refusal)
            return _refusal(request, refusal)
        finally:
            self._receiving -= 1
        for trace_id, spans in traces.items():
            if trace_id.startswith(self._prefix):
                self._save(trace_id, spans)
                self._last_saved = time.monotonic()
            else:
                self._foreign += len(spans)
        return web.Response(
            body=b"{}" if request.content_type == JSON else b"", content_type=request.content_type
        )

    async def stop(self) -> None:
        began = time.monotonic()
        try:
            while (now := time.monotonic()) < began + self._wait and (
                turns_awaiting_spans(self._prefix)
                or self._receiving
                or (self._last_saved and now < max(self._last_saved, began) + self._linger)
            ):
                await asyncio.sleep(_POLL_SECONDS)
        finally:
            await self._server.cleanup()
        self._warn()

    def _warn(self) -> None:
        """Traces decide no verdict, so none of this changes the exit status."""
        if self._refused:
            exports = _count(self._refused, "export")
            print(f"otel: refused {exports}, the first because {self._first_refusal}", file=sys.stderr)
        if missing := turns_awaiting_spans(self._prefix):
            remedy = (
                f"{_count(self._foreign, 'span')} of other traces came: "
                "check that the service continues the traceparent header."
                if self._foreign and not self._last_saved
                else f"Have the service export to {self._endpoint}, and flush before it exits."
            )
            turns = _count(missing, "turn")
            print(f"otel: no span came for {turns} within {self._wait:g} s. {remedy}", file=sys.stderr)


async def _read(request: web.Request) -> dict[str, list[Span]]:
    if (request.content_length or 0) > MAX_BYTES:
        raise too_large()
    try:
        body = await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise too_large() from None
    encoding = request.headers.get("Content-Encoding", "identity").lower()
    # In a thread, so that a large export does not use up the attempts' timeouts.
    return await asyncio.to_thread(read_export, body, request.content_type, encoding)


def _refusal(request: web.Request, refusal: Refused) -> web.Response:
    message = f"niceeval refused this export: {refusal}"
    if request.content_type != PROTOBUF:
        return web.json_response({"message": message}, status=refusal.status)
    body = Status(message=message).SerializeToString()
    return web.Response(body=body, status=refusal.status, content_type=PROTOBUF)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
