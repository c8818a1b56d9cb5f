"""`ctx.http` behaves as an httpx client does."""

import asyncio
import gzip
from contextlib import asynccontextmanager

import httpx
import pytest
from aiohttp import test_utils, web

from niceeval._support.http import HttpPool

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


async def respond(request):
    match request.path:
        case "/gzip":
            return web.Response(body=gzip.compress(b"x" * 3_000_000), headers={"content-encoding": "gzip"})
        case "/redirect":
            return web.Response(status=302, headers={"location": "/echo?from=é", "set-cookie": "a=1"})
        case "/stream" | "/cut":
            response = web.StreamResponse()
            await response.prepare(request)
            await response.write(b"first\n")
            await asyncio.sleep(0.05 if request.path == "/cut" else 60)
            request.transport.abort()
        case "/silent":
            await asyncio.sleep(60)
    body = await request.read()
    return web.json_response({"url": str(request.url), "size": len(body), **request.headers})


@asynccontextmanager
async def connected():
    pool = HttpPool()
    async with test_utils.RawTestServer(respond) as server:
        client = pool.client(300, {})
        client.base_url = str(server.make_url(""))
        yield client
        await pool.close()


async def test_bodies_of_every_kind():
    async def pieces():
        yield b"ab"
        yield b"c"

    async with connected() as client:
        assert (await client.get("/gzip")).content == b"x" * 3_000_000
        assert (await client.post("/echo", content=pieces())).json()["size"] == 3
        upload = (await client.post("/echo", files={"f": b"x" * 1000})).json()
        assert upload["size"] == int(upload["Content-Length"]) > 1000
        empty = await client.post("/echo")
        assert "Content-Type" not in empty.json() and empty.elapsed


async def test_redirects_cookies_and_passwords_in_the_url():
    async with connected() as client:
        assert (await client.get("/redirect")).status_code == 302
        seen = (await client.get("/redirect", follow_redirects=True)).json()
        assert seen["Cookie"] == "a=1" and "/echo?from=" in seen["url"]
        seen = (await client.get(client.base_url.copy_with(username="u", password="p"))).json()
        assert seen["Authorization"] == "Basic dTpw"


async def test_a_stream_is_read_as_it_comes():
    async with connected() as client, client.stream("GET", "/stream") as response:
        assert await anext(response.aiter_lines()) == "first"


async def test_failures_are_httpx_errors():
    async with connected() as client:
        with pytest.raises(httpx.ReadTimeout):
            await client.get("/silent", timeout=0.05)
        with pytest.raises(httpx.ReadError):
            await client.get("/cut")
        with pytest.raises(httpx.UnsupportedProtocol):
            await client.get("ftp://127.0.0.1/")
        closed = client.base_url
    pool = HttpPool()
    with pytest.raises(httpx.ConnectError):
        await pool.client(300, {}).get(closed)
    await pool.close()


async def test_the_proxy_variables_are_followed(monkeypatch):
    async with connected() as proxy:
        monkeypatch.setenv("http_proxy", str(proxy.base_url))
        monkeypatch.delenv("no_proxy", raising=False)
        pool = HttpPool()
        assert (await pool.client(300, {}).get("http://127.0.0.1:9/a")).json()[
            "url"
        ] == "http://127.0.0.1:9/a"
        await pool.close()
