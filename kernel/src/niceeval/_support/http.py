"""One connection pool for a run, behind as many `httpx` clients as there are sessions.

httpx's own pool takes quadratic time in its connections, so requests travel over aiohttp.
"""

import time
from collections.abc import Callable
from email.utils import parsedate_to_datetime
from urllib.request import getproxies

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport

from niceeval._model.redaction import MIN_LENGTH, SECRET_HEADERS

# Below the 5 s after which common servers drop an idle connection.
_KEEP_ALIVE = 4
_SECRET_HEADERS = {name.encode(): mark for name, mark in SECRET_HEADERS.items()}


class HttpPool:
    def __init__(self) -> None:
        self._transports: dict[bool, AiohttpTransport] = {}

    def client(
        self, timeout: float, secrets: dict[str, str], traceparent: Callable[[], str] | None = None
    ) -> httpx.AsyncClient:
        """A client with cookies of its own. Credentials seen in headers are added to `secrets`."""
        return httpx.AsyncClient(transport=_Borrowed(self, secrets, traceparent), timeout=timeout)

    def transport(self, secure: bool) -> AiohttpTransport:
        # Loading the certificates takes a while, so plain HTTP goes without.
        if secure not in self._transports:
            context = httpx.create_ssl_context(verify=secure or _has_proxy())
            self._transports[secure] = AiohttpTransport(
                verify=context,
                client=aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=context),
                    cookie_jar=aiohttp.DummyCookieJar(),
                    trust_env=_has_proxy(),
                ),
            )
        return self._transports[secure]

    async def close(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()


def _has_proxy() -> bool:
    return bool(getproxies().keys() & {"http", "https"})


class _Borrowed(httpx.AsyncBaseTransport):
    def __init__(
        self, pool: HttpPool, secrets: dict[str, str], traceparent: Callable[[], str] | None
    ) -> None:
        self._pool, self._secrets, self._traceparent = pool, secrets, traceparent

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._traceparent and "traceparent" not in request.headers:
            request.headers["traceparent"] = self._traceparent()
        self._learn(request.headers)
        if request.url.userinfo and len(request.url.password) >= MIN_LENGTH:
            self._secrets[request.url.password] = "URL_PASSWORD"
        if request.url.userinfo:
            # httpx has made the header already, and aiohttp refuses to see both.
            request.url = request.url.copy_with(userinfo=b"")
        response = await self._pool.transport(request.url.scheme != "http").handle_async_request(request)
        self._learn(response.headers)
        return response

    def _learn(self, headers: httpx.Headers) -> None:
        """Remembers credentials, so that they are redacted even where a server echoes them bare."""
        for name, raw in headers.raw:
            name = name.lower()
            if mark := _SECRET_HEADERS.get(name):
                text = raw.decode("latin-1")
                if mark == "COOKIE":
                    pairs = text.split(";")[: 1 if name == b"set-cookie" else None]
                    values = [pair.partition("=")[2].strip() for pair in pairs]
                else:
                    values = [text.rpartition(" ")[2]]
                self._secrets.update((value, mark) for value in values if len(value) >= MIN_LENGTH)


def retry_after(response: httpx.Response) -> float | None:
    """The seconds that a `Retry-After` header asks for, given as a number or as a date."""
    value = response.headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
