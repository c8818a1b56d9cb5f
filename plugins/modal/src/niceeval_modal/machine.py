"""One running Modal sandbox."""

import asyncio
import shlex
import time
from collections.abc import AsyncIterable, Sequence
from contextlib import suppress

import modal
from modal.exception import NotFoundError
from modal.io_streams import StreamWriter

from niceeval.sandbox import Machine, SandboxError, Sink
from niceeval_modal.errors import explained
from niceeval_modal.snapshots import Snapshots

_WRITE_BYTES = 2 * 2**20
# Unread input is drained, so a failed write is always a real failure. The shell's "Killed" is dropped.
_DRAINING = 'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); exec cat >/dev/null'


class ModalMachine(Machine):
    def __init__(self, sandbox: modal.Sandbox, snapshots: Snapshots, lifetime: int) -> None:
        self._sandbox, self._snapshots = sandbox, snapshots
        self._ends = time.time() + lifetime

    async def exec(
        self, argv: Sequence[str], *, stdin: bytes, stdout: Sink, stderr: Sink, user: str | None
    ) -> None:
        command = ["sh", "-c", _DRAINING, "sh", *argv]
        if user not in (None, "root"):
            # Modal runs everything as root.
            command = ["su", "-s", "/bin/sh", "-c", shlex.join(["exec", *command]), "--", str(user)]
        with explained("run a command", seconds=None):
            process = await self._sandbox.exec.aio(*command, text=False, workdir="/")
            async with asyncio.TaskGroup() as group:
                group.create_task(_write(process.stdin, stdin))
                group.create_task(_read(process.stdout, stdout))
                group.create_task(_read(process.stderr, stderr))
                status = group.create_task(process.wait.aio())
            # When a sandbox ends, its commands look as if they had merely been killed.
            gone = status.result() != 0 and await self._sandbox.poll.aio() is not None
        if gone:
            raise SandboxError(
                "Modal could not run a command: the sandbox no longer exists. "
                "It was removed, ran out of memory, or reached the end of its lifetime."
            )

    async def snapshot(self, key: str) -> str:
        return await self._snapshots.save(self._sandbox, key)

    async def keep(self) -> str:
        await self._sandbox.detach.aio()  # type: ignore[no-untyped-call]
        until = time.strftime("%H:%M UTC", time.gmtime(self._ends))
        return f"modal shell {self._sandbox.object_id}  # until {until}"

    async def stop(self) -> None:
        try:
            await terminate(self._sandbox.object_id)
        finally:
            await self._sandbox.detach.aio()  # type: ignore[no-untyped-call]


async def terminate(sandbox_id: str) -> None:
    with explained("stop a sandbox"), suppress(NotFoundError):
        await modal.Sandbox.from_id(sandbox_id).terminate.aio()


async def _write(stream: StreamWriter, data: bytes) -> None:
    for start in range(0, len(data) or 1, _WRITE_BYTES):
        stream.write(data[start : start + _WRITE_BYTES])
        if start + _WRITE_BYTES >= len(data):
            stream.write_eof()
        await stream.drain.aio()


async def _read(stream: AsyncIterable[bytes], sink: Sink) -> None:
    async for chunk in stream:
        sink(chunk)
