"""Runs in a Dask worker: starts a run's attempt process, and carries bytes between it and the coordinator.

Attempts are not Dask tasks, because Dask runs a task again when its worker dies, and that would
pay for an attempt twice. A stream also tells each end at once that the other is gone.
"""

import asyncio
import contextlib
import json
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from distributed.core import Status

from niceeval_dask.bundle import File, unbundle

OPERATION = "niceeval_run"
_CHUNK = 2**20


def install(local: bool, dask_worker: Any) -> None:
    async def handler(comm: Any, place: str, files: Sequence[File] | None) -> Status:
        await _relay(comm, dask_worker.local_directory, place, files)
        return Status.dont_reply

    dask_worker.handlers[OPERATION] = handler
    # Ctrl-C in the terminal is for the coordinator, which still needs its workers to wind down.
    if local and hasattr(os, "setsid") and os.getsid(0) != os.getpid():
        os.setsid()


async def _relay(comm: Any, scratch: str, place: str, files: Sequence[File] | None) -> None:
    """Without `files`, the project is on this machine and the process gets the coordinator's place."""
    root, cwd, environment = json.loads(place)
    with contextlib.ExitStack() as stack:
        stack.callback(comm.abort)
        if files is not None:
            folder = tempfile.TemporaryDirectory(prefix="niceeval-", dir=scratch, ignore_cleanup_errors=True)
            root = cwd = Path(stack.enter_context(folder)).resolve()
            await asyncio.to_thread(unbundle, files, root)
            environment = os.environ | environment
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "niceeval_dask.process", root),
            cwd=cwd,
            env=environment,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            limit=_CHUNK,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        feeding = asyncio.create_task(_feed(comm, process.stdin))
        stack.callback(feeding.cancel)
        # Whatever has gathered in the pipe goes as one message: batches grow with the load.
        while chunk := await process.stdout.read(_CHUNK):
            with contextlib.suppress(OSError):
                await comm.write(chunk)
        status = await process.wait()
        with contextlib.suppress(OSError):
            await comm.write(status)
            await comm.close()


async def _feed(comm: Any, stdin: asyncio.StreamWriter) -> None:
    """The process ends when its input does."""
    with contextlib.closing(stdin), contextlib.suppress(OSError):
        while True:
            stdin.write(await comm.read())
