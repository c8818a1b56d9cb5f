"""How the event loop treats threads, tasks and stops."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from niceeval._authoring.state import current_attempt
from niceeval._model.errors import Stop


class _Threads(ThreadPoolExecutor):
    """For `asyncio.to_thread`: it limits no concurrency, and a stuck thread does not hold up the exit."""

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        super().shutdown(wait=False, cancel_futures=True)


def _ignore_stops(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not isinstance(context.get("exception"), Stop):
        loop.default_exception_handler(context)


def _watch_task(loop: asyncio.AbstractEventLoop, coro: Any, **options: Any) -> "asyncio.Task[Any]":
    """Notes the tasks that an eval starts, so that one which fails unseen cannot leave a pass behind."""
    task = asyncio.Task(coro, loop=loop, **options)
    attempt, code = current_attempt.get(), getattr(coro, "cr_code", None)
    if attempt and code and (attempt.files[code.co_filename] or "").startswith("evals/"):
        attempt.tasks.append(task)
    return task


def new_loop() -> asyncio.AbstractEventLoop:
    """asyncio lets `sys.exit()` in any task end the loop, though whoever awaits the task gets it too."""
    loop = asyncio.new_event_loop()
    run = loop.run_until_complete

    def outlive_exits(work: Any) -> Any:
        future = asyncio.ensure_future(work, loop=loop)
        while True:
            try:
                return run(future)
            except SystemExit:
                if future.done():
                    raise

    loop.run_until_complete = outlive_exits  # type: ignore[method-assign,assignment]
    return loop


def prepare_loop(loop: asyncio.AbstractEventLoop) -> None:
    loop.set_default_executor(_Threads(max_workers=1024))
    loop.set_task_factory(_watch_task)
    loop.set_exception_handler(_ignore_stops)
