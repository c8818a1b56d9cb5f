from recordings import TRIALS

from niceeval import EvalContext, define_eval
from niceeval.expect import json_match


@define_eval(cases=sorted({task for task, _ in TRIALS}), key=lambda task: f"{task:02}")
async def test(t: EvalContext, task: int) -> None:
    for recorded in TRIALS[task, t.attempt].turns:
        turn = await t.send(recorded.prompt)
    t.succeeded()
    t.check(turn.data, json_match({"reward": 1})).label("solves the task")
