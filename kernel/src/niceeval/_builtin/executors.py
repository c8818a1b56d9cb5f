"""The default executor: attempts run in this process."""

from typing import Any

from niceeval._hooks.specs import Factories, hookimpl


class InProcess:
    async def start(self, runner: Any) -> None:
        self.run, self.interrupt = runner.run, runner.interrupt

    async def stop(self) -> None:
        """The kernel closes its own runner."""


@hookimpl
def niceeval_executors() -> Factories:
    return {"in-process": InProcess}
