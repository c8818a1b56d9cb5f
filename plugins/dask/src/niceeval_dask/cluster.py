"""Starts or joins a Dask cluster, and opens streams to its workers."""

import asyncio
import contextlib
import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dask.config
import distributed
from dask.system import CPU_COUNT

from niceeval.plugin import UsageError
from niceeval_dask import relay
from niceeval_dask.bundle import bundle

_dask: Any = distributed
"""Its asynchronous interface has no annotations."""


class Cluster:
    def __init__(
        self,
        address: str | None,
        timeout: float,
        root: Path,
        exclude: Sequence[str],
        environment: dict[str, str],
    ) -> None:
        self._address, self._timeout = address, timeout
        self._files = bundle(root, exclude) if address else None
        self._place = json.dumps([str(root), os.getcwd(), environment])
        self._exits = contextlib.AsyncExitStack()

    async def open(self, workers: int | None) -> list[str]:
        """Returns the workers' addresses."""
        # What matters is reported by niceeval, in one line.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        target = self._address or await self._start_local(workers or CPU_COUNT)
        try:
            self._client = await _dask.Client(
                target, asynchronous=True, timeout=self._timeout, set_as_default=False
            )
        except (OSError, RuntimeError, ValueError, TypeError) as error:
            raise UsageError(
                f"no Dask scheduler answers at {target} ({error.__cause__ or error}). Check the address and "
                "that `dask scheduler` runs there, or leave the address out for a local cluster."
            ) from None
        self._exits.push_async_callback(self._client.close)
        deadline = asyncio.get_running_loop().time() + self._timeout
        while len(found := await self.workers()) < (workers or 1):
            if asyncio.get_running_loop().time() > deadline:
                raise UsageError(
                    f"the Dask cluster at {target} has {len(found)} workers after {self._timeout:g} s, and "
                    f"this run needs {workers or 1}. Start more with `dask worker {target}`."
                )
            await asyncio.sleep(0.1)
        return found

    async def _start_local(self, workers: int) -> str:
        before = dict(os.environ)
        dask.config.set(
            {"distributed.nanny.pre-spawn-environ": {}, "distributed.worker.profile.enabled": False}
        )
        cluster = await self._exits.enter_async_context(
            _dask.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host="127.0.0.1",
                protocol="tcp://",
                dashboard_address=None,
                # Even with no dashboard, the scheduler would claim port 8787, or warn that it is taken.
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
                asynchronous=True,
            )
        )
        # Dask sets variables for its workers here, and they are not meant for the experiment.
        for name in os.environ.keys() - before:
            del os.environ[name]
        return str(cluster.scheduler_address)

    async def workers(self) -> list[str]:
        """None while the scheduler does not answer."""
        try:
            return list(await asyncio.wait_for(self._client.nthreads(), self._timeout))
        except (OSError, RuntimeError, AttributeError):
            return []

    async def stream_to(self, worker: str) -> Any:
        """A stream to a new attempt process on that worker."""
        try:
            await self._client.run(relay.install, not self._address, workers=[worker])
        except ImportError as error:
            raise UsageError(f"{error}. Install niceeval and niceeval-dask there.") from None
        comm = await _dask.comm.connect(worker, timeout=self._timeout, **self._client.connection_args)
        await comm.write({"op": relay.OPERATION, "place": self._place, "files": self._files})
        return comm

    async def close(self) -> None:
        await self._exits.aclose()
