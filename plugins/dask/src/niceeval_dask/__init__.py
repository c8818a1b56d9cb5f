"""Runs attempts on a Dask cluster."""

import re
from collections.abc import Sequence

from niceeval.plugin import Executor, Factories, UsageError, hookimpl, validated

__all__ = ["dask_executor"]


@validated
def dask_executor(
    address: str | None = None,
    *,
    workers: int | None = None,
    env: Sequence[str] = (),
    exclude: Sequence[str] = (),
    timeout: float = 30,
) -> Executor:
    """Starts a local cluster of `workers` processes, or joins the scheduler at `address`.

    A joined cluster gets the variables that `env` names, and the project's files but for those
    that .gitignore or `exclude` match. `timeout` is how long to wait for a scheduler or a worker.
    """
    if address is not None and not re.fullmatch(r"((tcp|tls)://)?([\w.-]+|\[[\w:]+\]):\d{1,5}", address):
        raise UsageError(f"dask_executor: {address!r} is no address. Write it as tcp://HOST:8786.")
    if (workers is not None and workers < 1) or not timeout > 0:
        raise UsageError("dask_executor: workers and timeout must be above 0.")
    from niceeval_dask.executor import DaskExecutor

    return DaskExecutor(address, workers, env, exclude, timeout)


@hookimpl
def niceeval_executors() -> Factories:
    return {"dask": dask_executor}
