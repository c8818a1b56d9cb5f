"""Decides which attempts start and when: a fixed pool of workers for each experiment in turn."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, groupby, repeat, zip_longest
from typing import Any

import anyio

from niceeval._hooks.protocols import Executor, Job
from niceeval._running.budget import Budget
from niceeval._running.plan import Arm
from niceeval._running.project import Project
from niceeval._running.recorder import Recorder
from niceeval._running.runner import AttemptRunner
from niceeval._support.calling import call_hook

Done = Mapping[tuple[str, str], Mapping[int, str]]
"""For each arm and eval, the verdicts of the attempts that an earlier run finished."""
_NONE_DONE: Mapping[int, str] = {}


class Scheduler:
    def __init__(
        self, project: Project, runner: AttemptRunner, executor: Executor, recorder: Recorder, done: Done
    ) -> None:
        self._project, self._runner, self._executor, self._recorder = project, runner, executor, recorder
        self._done = done
        self._unusable: dict[str, str] = {}
        self._stopping = False
        self._setting_up: asyncio.Task[Any] | None = None
        self.budgets: list[Budget] = []

    def stop(self) -> None:
        """Starts nothing more, and ends what is running."""
        self._stopping = True
        if self._setting_up:
            self._setting_up.cancel()
        self._executor.interrupt()

    async def run(self, arms: Sequence[Arm]) -> None:
        request = self._runner.request
        shared = request.budget and Budget(request.budget)
        for _, group in groupby(arms, lambda arm: arm.experiment_id):
            own = list(group)
            limit = own[0].experiment.budget
            budget = None if request.replay else shared or (Budget(limit) if limit else None)
            if budget and budget not in self.budgets:
                self.budgets.append(budget)
            if not self._stopping:
                await self._run_experiment(own, budget)

    async def _run_experiment(self, arms: list[Arm], budget: Budget | None) -> None:
        experiment, request = arms[0].experiment, self._runner.request
        limit = request.max_concurrency or experiment.max_concurrency or self._project.config.max_concurrency
        # A replay calls no agent, so it needs none of what the agent needs.
        live = not request.replay
        try:
            if live and experiment.setup:
                await self._set_up(arms)
            self._project.services.read_secrets()
            chains = self._chains(arms)
            async with anyio.create_task_group() as workers:
                for _ in range(min(limit, sum(len(arm.evals) * arm.runs for arm in arms))):
                    workers.start_soon(self._work, chains, budget)
            self._recorder.flush()
        finally:
            if live and experiment.teardown:
                try:
                    async with asyncio.timeout(self._project.config.timeout):
                        await call_hook(experiment.teardown, experiment)
                except (Exception, SystemExit) as error:
                    why = self._project.files.located(error, f"experiments/{arms[0].experiment_id}.py")
                    self._recorder.add_problem(f"The experiment's teardown raised: {why}")

    async def _set_up(self, arms: list[Arm]) -> None:
        experiment = arms[0].experiment
        assert experiment.setup
        # No cancel scope or task of its own: teardown may have to leave what setup has entered.
        task = self._setting_up = asyncio.current_task()
        try:
            await call_hook(experiment.setup, experiment)
        except (Exception, SystemExit) as error:
            why = self._project.files.located(error, f"experiments/{arms[0].experiment_id}.py")
            self._unusable.update((arm.id, f"the experiment's setup raised: {why}") for arm in arms)
        except asyncio.CancelledError:
            if not self._stopping or task is None:
                raise
            task.uncancel()
        finally:
            self._setting_up = None

    def _chains(self, arms: list[Arm]) -> Iterator[Sequence[Job]]:
        """Each chain's jobs run one after another, until one passes. Arms take turns, eval by eval."""
        in_turns = zip_longest(*(zip(repeat(arm), arm.evals) for arm in arms))
        for arm, found in filter(None, chain.from_iterable(in_turns)):
            done = self._done.get((arm.id, found.id), _NONE_DONE)
            if not arm.early_exit:
                for index in range(arm.runs):
                    if index not in done:
                        yield (Job(arm.id, found.id, index),)
            elif "passed" not in done.values():
                yield [Job(arm.id, found.id, index) for index in range(arm.runs) if index not in done]

    async def _work(self, chains: Iterator[Sequence[Job]], budget: Budget | None) -> None:
        for jobs in chains:
            for job in jobs:
                if self._stopping or (budget and not await budget.admit()):
                    return
                if why := self._unusable.get(job.arm):
                    attempt, unusable = self._runner.not_run(job, "setup", why)
                else:
                    attempt, unusable = await self._executor.run(job)
                if unusable:
                    self._unusable[job.arm] = unusable
                wrote = attempt and self._recorder.add(attempt)
                if budget:
                    await budget.settle(attempt.record if attempt else None)
                if wrote:
                    await asyncio.sleep(0)
                if attempt and attempt.row.verdict == "passed":
                    break
