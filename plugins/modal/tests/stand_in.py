"""Modal's gRPC control plane and command router, as far as the backend uses them."""

import asyncio
import base64
import hashlib
import json
import socket
import time
from contextlib import asynccontextmanager
from functools import partial

from google.protobuf.message_factory import GetMessageClass
from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Server
from modal_proto import api_pb2, task_command_router_pb2

from cloud_stand_in import Cloud, Refused, page_of

TOKENS = {"MODAL_TOKEN_ID": "ak-dummy", "MODAL_TOKEN_SECRET": "as-dummy-secret"}
_CONTROL = api_pb2.DESCRIPTOR.services_by_name["ModalClient"]
_ROUTER = task_command_router_pb2.DESCRIPTOR.services_by_name["TaskCommandRouter"]
_RESULT = api_pb2.GenericResult
_REFUSALS = {
    "quota": (Status.RESOURCE_EXHAUSTED, "workspace has reached its limit of sandboxes"),
    "busy": (Status.UNAVAILABLE, "try again"),
    "image": (Status.NOT_FOUND, "image not found"),
}


def _labels(tags):
    return {tag.tag_name: tag.tag_value for tag in tags}


class Modal(Cloud):
    """A method named after an RPC answers it, with the fields of the response."""

    @asynccontextmanager
    async def serving(self):
        self._execs, self.images, self.index = {}, {}, {}
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.env = {"MODAL_SERVER_URL": self._url, "MODAL_STREAMS_URL": self._url, **TOKENS}
        server = Server([self])
        await server.start(sock=listener)
        try:
            yield
        finally:
            server.close()

    def __mapping__(self):
        return {
            f"/{service.full_name}/{method.name}": Handler(
                partial(self._answer, method),
                Cardinality.UNARY_STREAM if method.server_streaming else Cardinality.UNARY_UNARY,
                GetMessageClass(method.input_type),
                GetMessageClass(method.output_type),
            )
            for service in (_CONTROL, _ROUTER)
            for method in service.methods
            if hasattr(self, method.name)
        }

    async def _answer(self, method, stream):
        request, response = await stream.recv_message(), GetMessageClass(method.output_type)
        if method.containing_service is _CONTROL:
            admitted = stream.metadata.get("x-modal-token-secret") == TOKENS["MODAL_TOKEN_SECRET"]
        else:
            admitted = stream.metadata.get("authorization") == f"Bearer {request.task_id}"
        if not admitted:
            raise GRPCError(Status.UNAUTHENTICATED, "token not found")
        answer = getattr(self, method.name)
        if method.server_streaming:
            async for fields in answer(request):
                await stream.send_message(response(**fields))
        else:
            extra = [stream.metadata["x-idempotency-key"]] if method.name == "SandboxCreateV2" else []
            await stream.send_message(response(**await answer(request, *extra) or {}))

    def _image(self, image_id):
        return self.base if image_id in self.images else self.snapshots.get(image_id)

    def _running(self, name):
        if not self.boxes[name].running:
            raise GRPCError(Status.NOT_FOUND, "the task has finished")
        return self.boxes[name]

    async def AuthTokenGet(self, request):
        claims = base64.urlsafe_b64encode(json.dumps({"exp": time.time() + 3600}).encode()).decode()
        return {"token": f"e30.{claims}.dummy"}

    async def AppGetOrCreate(self, request):
        return {"app_id": f"ap-{request.app_name}"}

    async def EnvironmentGetOrCreate(self, request):
        settings = {"image_builder_version": "2025.06"}
        return {"environment_id": "en-main", "metadata": {"name": "main", "settings": settings}}

    async def ImageGetOrCreate(self, request):
        """Every image is busybox, whatever its recipe."""
        recipe = request.image.SerializeToString(deterministic=True)
        image_id = "im-" + hashlib.sha256(b"%d %s" % (self.build, recipe)).hexdigest()[:22]
        if "FROM missing" in request.image.dockerfile_commands:
            failure = {"status": _RESULT.GENERIC_STATUS_FAILURE, "exception": "manifest unknown"}
            return {"image_id": image_id, "result": failure}
        self.images[image_id] = list(request.image.dockerfile_commands)
        return {"image_id": image_id, "result": {"status": _RESULT.GENERIC_STATUS_SUCCESS}}

    async def ImageFromId(self, request):
        if not self._image(request.image_id):
            raise GRPCError(*_REFUSALS["image"])
        return {"image_id": request.image_id}

    async def ImageDelete(self, request):
        if not self.snapshots.pop(request.image_id, None):
            raise GRPCError(*_REFUSALS["image"])

    async def MountBatchedCheckExistence(self, request):
        return {}

    async def MountPutFile(self, request):
        return {"exists": True}

    async def MountGetOrCreate(self, request):
        self.context = [file.filename for file in request.files]
        return {"mount_id": "mo-context", "handle_metadata": {"content_checksum_sha256_hex": "0"}}

    async def DictGetOrCreate(self, request):
        return {"dict_id": "di-index"}

    async def DictGet(self, request):
        return {"found": request.key in self.index, "value": self.index.get(request.key)}

    async def DictUpdate(self, request):
        self.index.update({entry.key: entry.value for entry in request.updates})

    async def DictPop(self, request):
        return {"found": request.key in self.index, "value": self.index.pop(request.key, None)}

    async def DictContents(self, request):
        for key, value in list(self.index.items()):
            yield {"key": key, "value": value}

    async def SandboxCreateV2(self, request, key):
        wanted = request.definition
        try:
            box = await self.create(
                key,
                _labels(request.tags),
                self._image(wanted.image_id),
                lifetime=wanted.timeout_secs,
                network=wanted.network_access.network_access_type != api_pb2.NetworkAccess.BLOCKED,
                request=wanted,
            )
        except Refused as refusal:
            raise GRPCError(*_REFUSALS[refusal.args[0]]) from None
        first = await box.spawn(wanted.entrypoint_args)
        box.ending = asyncio.create_task(first.wait())
        box.ending.add_done_callback(lambda _: box.stop())
        access = {"url": self._url, "jwt": box.id}
        return {"sandbox_id": box.id, "task_id": box.id, "command_router_access": access}

    async def SandboxListPage(self, request):
        boxes, token = page_of(self.running(_labels(request.tags)), request.page_token)
        return {"sandboxes": [{"sandbox": {"id": box.id}} for box in boxes], "next_page_token": token}

    async def SandboxTagsGetV2(self, request):
        labels = self.boxes[request.sandbox_id].labels
        return {"tags": [{"tag_name": name, "tag_value": value} for name, value in labels.items()]}

    async def SandboxTerminateV2(self, request):
        self.boxes[request.sandbox_id].stop()

    async def SandboxWaitV2(self, request):
        running = self.boxes[request.sandbox_id].running
        return {} if running else {"result": {"status": _RESULT.GENERIC_STATUS_TERMINATED}}

    async def TaskSnapshotFilesystem(self, request):
        image_id = self.new_id("im")
        self.snapshots[image_id] = self.copy(self._running(request.task_id).root)
        return {"image_id": image_id}

    async def TaskExecStart(self, request):
        if request.timeout_secs:
            raise GRPCError(Status.INVALID_ARGUMENT, "a deadline here would cut a long command short")
        self._execs[request.exec_id] = await self._running(request.task_id).spawn(request.command_args)

    async def TaskExecStdinWrite(self, request):
        stdin = self._execs[request.exec_id].stdin
        try:
            stdin.write(request.data)
            await stdin.drain()
        except ConnectionError:
            raise GRPCError(Status.FAILED_PRECONDITION, "stdin is closed") from None
        if request.eof:
            stdin.close()

    async def TaskExecStdioRead(self, request):
        process = self._execs[request.exec_id]
        while data := await (process.stdout, process.stderr)[request.file_descriptor].read(2**20):
            yield {"data": data}

    async def TaskExecWait(self, request):
        status = await self._execs[request.exec_id].wait()
        return {"code": status} if status >= 0 else {"signal": -status}
