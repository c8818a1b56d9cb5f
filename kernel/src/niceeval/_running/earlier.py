"""Runs that build on an earlier one: `--resume` and `--failed`."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

from niceeval._model.errors import UsageError
from niceeval._model.records import FAILED_SUBSET, RunInfo, Verdict
from niceeval._model.saveable import saveable_or_note
from niceeval._reading.differences import plan_differences
from niceeval._reading.liveness import is_running
from niceeval._reading.run import Run, readable_runs
from niceeval._running.discovery import NO_CASE
from niceeval._running.plan import Arm, Request
from niceeval._running.record import case_hash
from niceeval._running.scheduler import Done


def _earlier_runs(root: Path, request: Request, arms: Sequence[Arm]) -> Iterator[Run]:
    """The runs of any of these experiments that called the agent, newest first."""
    experiments = {arm.experiment_id for arm in arms}
    found = False
    for run in readable_runs(root):
        ours = experiments.intersection(arm["experiment"] for arm in run.info["arms"])
        if (
            ours
            and not run.info["replay_of"]
            and run.info["shard"] == (request.shard and list(request.shard))
        ):
            if not run.finished and is_running(run.folder):
                raise UsageError(
                    f"{run.name} is still going, so its attempts would be paid for twice. Let it end."
                )
            found = True
            yield run
    if not found:
        raise UsageError(
            f"{request.experiment!r} has no earlier run. Start one without --resume or --failed."
        )


def run_to_resume(root: Path, request: Request, arms: Sequence[Arm], subset: str | None) -> Run:
    """The latest run, passing over those that tried out another subset since."""
    runs = _earlier_runs(root, request, arms)
    latest = next(runs)
    return next((run for run in chain([latest], runs) if run.info["subset"] == subset), latest)


def finished_in(earlier: Run, arms: Sequence[Arm], info: RunInfo) -> Done:
    """What a resumed run can keep. Refuses if the old and new attempts would not be alike."""
    changes = plan_differences(earlier.info, info)
    done: dict[tuple[str, str], dict[int, str]] = {}
    evals = {arm.id: {found.id: found for found in arm.evals} for arm in arms}
    for row in earlier.rows():
        found = evals.get(row.experiment, {}).get(row.eval)
        if found and not row.unfinished:
            first = (row.experiment, row.eval) not in done
            done.setdefault((row.experiment, row.eval), {})[row.attempt] = row.verdict
            if first and row.case_hash != (
                None if found.case is NO_CASE else case_hash(saveable_or_note(found.case))
            ):
                changes.append(f"the case of {row.eval} changed")
    if changes:
        listed = "".join(f"\n  - {change}" for change in list(dict.fromkeys(changes))[:10])
        raise UsageError(
            f"cannot resume {earlier.name}, since:{listed}\n"
            "Undo that, repeating the flags of the first run, or start afresh without --resume."
        )
    return done


def _last_verdicts(root: Path, request: Request, arm: Arm) -> dict[str, Verdict | None]:
    """Each eval's latest verdict with this agent and model, back to the last run that was no subset."""
    verdicts: dict[str, Verdict | None] = {}
    alike = (arm.id, arm.stage.agent.name, arm.stage.model)
    lacking = None
    for run in _earlier_runs(root, request, [arm]):
        if any((other["id"], other["agent"], other["model"]) == alike for other in run.info["arms"]):
            with run:
                tally = run.tally.arms[arm.id]
            for id, result in tally.evals.items():
                verdicts[id] = verdicts.get(id) or result.verdict
            lacking = not tally.complete and run.info["subset"] != FAILED_SUBSET and run.name
            if not run.info["subset"]:
                break
    if lacking is None:
        raise UsageError(
            f"no earlier run has {arm.id!r} with this agent and model. Repeat its flags with --failed."
        )
    if lacking and not {"failed", "errored"} & set(verdicts.values()):
        raise UsageError(f"nothing failed in {lacking}, but it is incomplete. Use --resume.")
    return verdicts


def keep_only_failed(root: Path, request: Request, arms: Sequence[Arm]) -> list[Arm]:
    """Narrows the arms to the evals that failed or errored when they last ran."""
    for arm in arms:
        before = _last_verdicts(root, request, arm)
        red = {id for id, verdict in before.items() if verdict in ("failed", "errored")}
        # A file that failed to import was one eval then and may be many now, or the reverse.
        red_files = {part for id in red for part in _ancestors(id)}
        arm.selected = arm.evals = [
            found
            for found in arm.evals
            if found.id in red
            or (found.error and found.id in red_files)
            or (found.id not in before and not red.isdisjoint(_ancestors(found.id)))
        ]
    return [arm for arm in arms if arm.evals]


def _ancestors(id: str) -> list[str]:
    return [id[:index] for index, character in enumerate(id) if character == "/"]
