"""The least that a sandbox backend can be: a folder, and a way to run a process."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from typing import ClassVar

import anyio
from anyio.abc import ByteReceiveStream

from niceeval.sandbox import Machine, MachineSpec, SandboxBackend, Sink


async def _forward(stream: ByteReceiveStream, sink: Sink) -> None:
    async for chunk in stream:
        sink(chunk)


class Folder(Machine):
    def __init__(self, path: str) -> None:
        self._path = path
        os.makedirs(path)

    async def exec(
        self, argv: Sequence[str], *, stdin: bytes, stdout: Sink, stderr: Sink, user: str | None
    ) -> None:
        env = {"PATH": os.defpath, "HOME": self._path, "TMPDIR": self._path}
        process = await anyio.open_process(argv, env=env, start_new_session=True)
        async with process, anyio.create_task_group() as tasks:
            assert process.stdin and process.stdout and process.stderr
            tasks.start_soon(_forward, process.stdout, stdout)
            tasks.start_soon(_forward, process.stderr, stderr)
            with suppress(anyio.BrokenResourceError, ConnectionError):
                await process.stdin.send(stdin)
                await process.stdin.aclose()

    async def stop(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)


class FolderSandbox(SandboxBackend):
    name: ClassVar[str] = "folder"
    isolates: ClassVar[bool] = False
    switches_users: ClassVar[bool] = False
    remote: ClassVar[bool] = False

    def workdir_of(self, machine_id: str) -> str:
        return os.path.join(tempfile.gettempdir(), f"folder-{machine_id}", "work")

    async def start(self, spec: MachineSpec) -> Machine:
        return Folder(os.path.dirname(self.workdir_of(spec.id)))
