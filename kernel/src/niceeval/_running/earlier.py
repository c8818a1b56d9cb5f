"""Runs that build on an earlier one: `--resume` and `--failed`."""

from collections.abc import Sequence
from pathlib import Path

from niceeval._model.errors import UsageError
from niceeval._model.records import RunInfo
from niceeval._model.saveable import saveable_or_note
from niceeval._reading.differences import plan_differences
from niceeval._reading.run import Run, readable_runs
from niceeval._running.discovery import NO_CASE
from niceeval._running.plan import Arm
from niceeval._running.record import case_hash
from niceeval._running.scheduler import Done


def latest_run(root: Path, arms: Sequence[Arm], shard: Sequence[int] | None = None) -> Run | None:
    """The latest run of any of these experiments that called the agent."""
    experiments = {arm.experiment_id for arm in arms}
    for run in readable_runs(root):
        ours = experiments.intersection(arm["experiment"] for arm in run.info["arms"])
        if ours and not run.info["replay_of"] and run.info["shard"] == (shard and list(shard)):
            return run
    return None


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


def keep_only_failed(earlier: Run, arms: Sequence[Arm]) -> list[Arm]:
    """Narrows the arms to the evals that failed or errored."""
    for arm in arms:
        before = earlier.tally.arms.get(arm.id)
        if before is None:
            raise UsageError(
                f"the latest run, {earlier.name}, has no arm {arm.id!r}. Repeat its flags with --failed."
            )
        red = {id for id, result in before.evals.items() if result.verdict in ("failed", "errored")}
        # A file that failed to import was one eval then and may be many now, or the reverse.
        red_files = {part for id in red for part in _ancestors(id)}
        arm.selected = arm.evals = [
            found
            for found in arm.evals
            if found.id in red
            or (found.error and found.id in red_files)
            or (found.id not in before.evals and not red.isdisjoint(_ancestors(found.id)))
        ]
    return [arm for arm in arms if arm.evals]


def _ancestors(id: str) -> list[str]:
    return [id[:index] for index, character in enumerate(id) if character == "/"]
