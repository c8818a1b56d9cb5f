"""E2B's REST API and the Connect-JSON API of its in-sandbox daemon, as far as the backend uses them."""

import asyncio
import base64
import json
import struct
import uuid
from contextlib import asynccontextmanager, suppress
from urllib.parse import parse_qsl, unquote

from aiohttp import BasicAuth, web

from cloud_stand_in import Cloud, Refused, page_of

KEY = "e2b_" + "0" * 40
_WHEN = "2026-01-01T00:00:00Z"
_END_OF_STREAM = 2
_REFUSALS = {
    "quota": (429, "you have reached the maximum number of concurrent sandboxes"),
    "busy": (429, "too many requests"),
    "image": (404, "template not found"),
}


def _error(status, message):
    headers = {"Retry-After": "0"}
    return web.json_response({"code": status, "message": message}, status=status, headers=headers)


def _page(request, items):
    items, token = page_of(items, request.query.get("nextToken"))
    return web.json_response(items, headers={"X-Next-Token": token} if token else {})


def _described(box):
    identity = {"sandboxID": box.id, "templateID": "base", "clientID": "", "envdVersion": "0.6.4"}
    sizes = {"cpuCount": 2, "memoryMB": 512, "diskSizeMB": 512}
    times = {"startedAt": _WHEN, "endAt": _WHEN, "expiresAt": None, "pausedRetentionSeconds": None}
    return {**identity, **sizes, **times, "state": "running", "metadata": box.labels}


def _snapshot(name):
    return {"snapshotID": f"team/{name}:default", "names": [f"team/{name}:default"]}


def _bare(reference):
    return reference.removeprefix("team/").removesuffix(":default")


class E2B(Cloud):
    @asynccontextmanager
    async def serving(self):
        self._processes = {}
        app = web.Application(middlewares=[self._admit], client_max_size=2**30)
        app.add_routes(
            [
                web.post("/v2/sandboxes", self._create),
                web.get("/v2/sandboxes", self._list),
                web.delete("/sandboxes/{id}", self._kill),
                web.post("/sandboxes/{id}/timeout", self._set_timeout),
                web.post("/sandboxes/{id}/snapshots", self._save_snapshot),
                web.get("/snapshots", self._list_snapshots),
                web.delete("/templates/{name}", self._delete_snapshot),
                web.get("/templates/{name}/tags", self._tags),
                web.get("/health", self._health),
                web.get("/files", self._download),
                web.post("/files", self._upload),
                web.post("/process.Process/Start", self._start),
                web.post("/process.Process/SendInput", self._send_input),
            ]
        )
        runner = web.AppRunner(app, shutdown_timeout=1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        self.env = {"E2B_API_URL": url, "E2B_SANDBOX_URL": url, "E2B_API_KEY": KEY}
        try:
            yield
        finally:
            await runner.cleanup()

    @web.middleware
    async def _admit(self, request, handler):
        inside = request.headers.get("E2b-Sandbox-Id")
        header, expected = ("X-Access-Token", f"token-{inside}") if inside else ("X-API-KEY", KEY)
        if request.headers.get(header) != expected:
            return _error(401, "invalid key")
        name = inside or request.match_info.get("id")
        if not name:
            return await handler(request)
        if name in self.boxes and self.boxes[name].running:
            return await handler(request, self.boxes[name])
        return _error(502 if inside else 404, "The sandbox was not found")

    async def _create(self, request):
        body = await request.json()
        if body.get("timeout", 0) > 3600:
            return _error(400, "Timeout cannot be greater than 1 hours")
        try:
            box = await self.create(
                request.headers.get("Idempotency-Key"),
                body["metadata"],
                {"base": self.base, "mine": self.base, **self.snapshots}.get(_bare(body["templateID"])),
                lifetime=body.get("timeout", 300),
                network=body.get("allow_internet_access", True),
                request=body,
            )
        except Refused as refusal:
            return _error(*_REFUSALS[refusal.args[0]])
        return web.json_response({**_described(box), "envdAccessToken": f"token-{box.id}"}, status=201)

    async def _list(self, request):
        labels = {unquote(k): unquote(v) for k, v in parse_qsl(request.query.get("metadata", ""))}
        return _page(request, [_described(box) for box in self.running(labels)])

    async def _kill(self, request, box):
        box.stop()
        return web.Response(status=204)

    async def _set_timeout(self, request, box):
        box.end_in((await request.json())["timeout"])
        return web.Response(status=204)

    async def _save_snapshot(self, request, box):
        body = await request.json()
        if body.get("memory", True):
            return _error(400, "the stand-in cannot save memory")
        self.snapshots[body["name"]] = self.copy(box.root)
        return web.json_response(_snapshot(body["name"]), status=201)

    async def _list_snapshots(self, request):
        wanted = request.query.get("name")
        return _page(request, [_snapshot(name) for name in self.snapshots if wanted in (None, name)])

    async def _delete_snapshot(self, request):
        if self.snapshots.pop(_bare(request.match_info["name"]), None):
            return web.Response(status=204)
        return _error(404, "template not found")

    async def _tags(self, request):
        if request.match_info["name"] != "mine":
            return _error(403, "the template belongs to another team")
        build = str(uuid.UUID(int=self.build))
        return web.json_response([{"tag": "default", "buildID": build, "createdAt": _WHEN}])

    async def _health(self, request, box):
        return web.Response(status=204)

    async def _download(self, request, box):
        process = await box.spawn(["cat", request.query["path"]], request.query.get("username", "user"))
        data, problem = await process.communicate(b"")
        return _error(404, problem.decode()) if process.returncode else web.Response(body=data)

    async def _upload(self, request, box):
        path = request.query["path"]
        process = await box.spawn(["sh", "-c", 'cat >"$0"', path], request.query.get("username", "user"))
        _, problem = await process.communicate(await request.read())
        if process.returncode:
            return _error(500, problem.decode())
        return web.json_response([{"name": path.rpartition("/")[2], "type": "file", "path": path}])

    async def _start(self, request, box):
        config = json.loads((await request.read())[5:])["process"]
        login = request.headers.get("Authorization")
        user = BasicAuth.decode(login).login if login else "user"
        if "Connect-Timeout-Ms" in request.headers:
            return _error(400, "a deadline here would cut a long command short")
        process = await box.spawn([config["cmd"], *config["args"]], user)
        self._processes[process.pid] = process
        response = web.StreamResponse(headers={"Content-Type": "application/connect+json"})

        async def send(message, flags=0):
            data = json.dumps(message).encode()
            with suppress(ConnectionError):
                await response.write(struct.pack(">BI", flags, len(data)) + data)

        async def relay(name):
            while chunk := await getattr(process, name).read(2**18):
                await send({"event": {"data": {name: base64.b64encode(chunk).decode()}}})

        await response.prepare(request)
        await send({"event": {"start": {"pid": process.pid}}})
        await asyncio.gather(relay("stdout"), relay("stderr"))
        status = await process.wait()
        if not box.running:
            if request.transport:
                request.transport.abort()
            return response
        await send({"event": {"end": {"exitCode": max(status, -1), "exited": status >= 0}}})
        await send({}, _END_OF_STREAM)
        return response

    async def _send_input(self, request, box):
        body = await request.json()
        self._processes[body["process"]["pid"]].stdin.write(base64.b64decode(body["input"]["stdin"]))
        return web.json_response({})
