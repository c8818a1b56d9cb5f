"""Carries httpx's requests over aiohttp, since httpx's own pool takes quadratic time in its connections."""

import functools
from collections.abc import AsyncIterator
from urllib.request import getproxies

import aiohttp
import httpx
from yarl import URL

# Below the 5 s after which common servers drop an idle connection.
_KEEP_ALIVE = 4
_NO_TIMEOUT = aiohttp.ClientTimeout()
# The first that fits.
_ERRORS: dict[type[Exception], type[httpx.TransportError]] = {
    aiohttp.ConnectionTimeoutError: httpx.ConnectTimeout,
    TimeoutError: httpx.ReadTimeout,
    aiohttp.ClientProxyConnectionError: httpx.ProxyError,
    aiohttp.ClientHttpProxyError: httpx.ProxyError,
    aiohttp.ClientConnectorError: httpx.ConnectError,
    aiohttp.NonHttpUrlClientError: httpx.UnsupportedProtocol,
    aiohttp.InvalidURL: httpx.UnsupportedProtocol,
    aiohttp.ServerDisconnectedError: httpx.RemoteProtocolError,
    aiohttp.ClientResponseError: httpx.RemoteProtocolError,
    aiohttp.ClientError: httpx.ReadError,
}
_CAUGHT = tuple(_ERRORS)


def _as_httpx(error: Exception) -> httpx.TransportError:
    return next(ours for theirs, ours in _ERRORS.items() if isinstance(error, theirs))(str(error))


@functools.lru_cache(maxsize=256)
def _address(url: str) -> URL:
    # httpx has turned any password into a header already.
    address = URL(url, encoded=True)
    return address.with_user(None) if address.absolute else address


class Connections:
    """One pool, with no cookies, redirects or decoding of its own: those stay with httpx."""

    def __init__(self, *, secure: bool) -> None:
        proxied = bool(getproxies().keys() & {"http", "https"})
        # Loading the certificates takes a while, so plain HTTP goes without.
        tls = httpx.create_ssl_context() if secure or proxied else True
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=tls),
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=proxied,
            auto_decompress=False,
            timeout=_NO_TIMEOUT,
            skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        )

    async def send(
        self, request: httpx.Request, headers: list[tuple[str, str]], timed: bool
    ) -> httpx.Response:
        timeout = _NO_TIMEOUT
        if timed:
            limits = request.extensions.get("timeout", {})
            timeout = aiohttp.ClientTimeout(sock_connect=limits.get("connect"), sock_read=limits.get("read"))
        try:
            body: object = request.content or None
        except httpx.RequestNotRead:
            body, headers = (
                request.stream,
                [pair for pair in headers if pair[0].lower() != "transfer-encoding"],
            )
        try:
            answer = await self._session.request(
                request.method,
                _address(str(request.url)),
                headers=headers,
                data=body,
                allow_redirects=False,
                timeout=timeout,
            )
            # A body that came with its headers has freed the connection already.
            whole = answer.content.is_eof()
            stream = httpx.ByteStream(answer.content.read_nowait()) if whole else _Body(answer)
        except _CAUGHT as error:
            raise _as_httpx(error) from error
        return httpx.Response(answer.status, headers=answer.raw_headers, stream=stream)

    async def close(self) -> None:
        await self._session.close()


class _Body(httpx.AsyncByteStream):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._answer.content.iter_any():
                yield chunk
        except _CAUGHT as error:
            raise _as_httpx(error) from error

    async def aclose(self) -> None:
        self._answer.release()
