"""One connection pool for a run, behind as many `httpx` clients as there are sessions."""

import asyncio
import functools
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from email.utils import parsedate_to_datetime
from importlib import import_module
from typing import TYPE_CHECKING, Any

import httpx

from niceeval._model.redaction import MIN_LENGTH, SECRET_HEADERS

if TYPE_CHECKING:
    from niceeval._support.transport import Connections

_SETS_COOKIES = "niceeval.sets_cookies"
_parsed = functools.lru_cache(maxsize=256)(httpx.URL)


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        if _SETS_COOKIES in response.extensions:
            super().extract_cookies(response)


class _Client(httpx.AsyncClient):
    """Spares each request httpx's two dearest habits: parsing its URL anew, and a search for no cookies."""

    _jar: httpx.Cookies | None = None

    @property
    def cookies(self) -> httpx.Cookies:
        if self._jar is None:
            self._jar = _Cookies()
        return self._jar

    @cookies.setter
    def cookies(self, cookies: Any) -> None:
        self._jar = _Cookies(cookies)

    def build_request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Request:
        return super().build_request(method, _parsed(url) if type(url) is str else url, **options)


class HttpPool:
    def __init__(self) -> None:
        self._connections: dict[bool, Connections] = {}
        # Half of aiohttp's import is spent loading certificates, which another core can do.
        self._loading = ThreadPoolExecutor(1).submit(import_module, "niceeval._support.transport")

    def client(
        self, timeout: float, secrets: dict[str, str], traceparent: Callable[[], str] | None = None
    ) -> httpx.AsyncClient:
        """A client with cookies of its own. Credentials seen in headers are added to `secrets`.

        The caller has a deadline of `timeout` around all of its requests, so only shorter ones get a timer.
        """
        transport = _Borrowed(self, timeout, secrets, traceparent)
        return _Client(transport=transport, timeout=timeout, base_url=_parsed(""))

    async def connections(self, secure: bool) -> "Connections":
        if not self._loading.done():
            await asyncio.shield(asyncio.wrap_future(self._loading))
        if secure not in self._connections:
            self._connections[secure] = self._loading.result().Connections(secure=secure)
        return self._connections[secure]

    async def close(self) -> None:
        for connections in self._connections.values():
            await connections.close()


class _Borrowed(httpx.AsyncBaseTransport):
    def __init__(
        self, pool: HttpPool, timeout: float, secrets: dict[str, str], traceparent: Callable[[], str] | None
    ) -> None:
        self._pool, self._secrets, self._traceparent = pool, secrets, traceparent
        self._untimed = {timeout, None}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = [(name.decode(), value.decode(errors="replace")) for name, value in request.headers.raw]
        if "traceparent" not in self._learn(headers) and self._traceparent:
            headers.append(("traceparent", self._traceparent()))
        url = request.url
        if url.userinfo and len(url.password) >= MIN_LENGTH:
            self._secrets[url.password] = "URL_PASSWORD"
        timed = not self._untimed.issuperset(request.extensions.get("timeout", {}).values())
        connections = await self._pool.connections(url.scheme != "http")
        response = await connections.send(request, headers, timed)
        received = ((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw)
        if "set-cookie" in self._learn(received):
            response.extensions[_SETS_COOKIES] = True
        return response

    def _learn(self, headers: Iterable[tuple[str, str]]) -> list[str]:
        """Remembers credentials, so that they are redacted even if echoed bare. Returns the names."""
        names = []
        for name, text in headers:
            names.append(name := name.lower())
            if mark := SECRET_HEADERS.get(name):
                if mark == "COOKIE":
                    pairs = text.split(";")[: 1 if name == "set-cookie" else None]
                    values = [pair.partition("=")[2].strip() for pair in pairs]
                else:
                    values = [text.rpartition(" ")[2]]
                self._secrets.update((value, mark) for value in values if len(value) >= MIN_LENGTH)
        return names


def retry_after(response: httpx.Response) -> float | None:
    """The seconds that a `Retry-After` header asks for, given as a number or as a date."""
    value = response.headers.get("retry-after", "").strip()
    if value.replace(".", "", 1).isdecimal():
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None
