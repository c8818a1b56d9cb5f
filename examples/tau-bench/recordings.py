"""The recorded trials, cut into turns."""

import os
from typing import Any, NamedTuple

from niceeval import load_cases


class Turn(NamedTuple):
    prompt: str
    answers: list[dict[str, Any]]


class Trial(NamedTuple):
    turns: list[Turn]
    reward: float


def _trial(row: dict[str, Any]) -> Trial:
    turns: list[Turn] = []
    for message in row["traj"]:
        if message["role"] == "user":
            turns.append(Turn(message["content"], []))
        elif turns:
            turns[-1].answers.append(message)
    return Trial(turns, row["reward"])


if "TAU_TRAJECTORIES" not in os.environ:
    raise SystemExit("set TAU_TRAJECTORIES to the path of tau-bench's gpt-4o-airline.json")
TRIALS = {
    (row["task_id"], row["trial"]): _trial(row)
    for row in load_cases(os.path.abspath(os.environ["TAU_TRAJECTORIES"]))
}
