"""Any autoevals scorer, as a judge."""

from collections.abc import Mapping
from typing import Any

import autoevals  # type: ignore[import-untyped]

from niceeval.judges import Grade, Judge, JudgeModel, JudgeUnavailable, fenced, last_exchange
from niceeval.plugin import UsageError
from niceeval_autoevals.client import JudgeClient

_DATA = ("input", "output", "expected")


class ScorerJudge(Judge):
    __slots__ = ("_scorer",)

    def __init__(self, scorer: Any, arguments: Mapping[str, object], name: str | None = None) -> None:
        scorer = scorer() if isinstance(scorer, type) else scorer
        if not hasattr(scorer, "eval_async"):
            raise UsageError(
                f"from_autoevals takes a scorer such as Factuality(), not {type(scorer).__name__}"
            )
        if getattr(scorer, "client", None) is not None:
            raise UsageError("from_autoevals: drop client= from the scorer. It runs on the configured judge.")
        if "output" in arguments:
            raise UsageError("from_autoevals: drop output=. The material of t.judge(...) is the output.")
        super().__init__(name or scorer._name(), **arguments)
        self._scorer = scorer

    def read(self, material: Any) -> dict[str, Any]:
        """The scorer's arguments that come from the material."""
        question, answer = last_exchange(material)
        return {"output": material} if question is None else {"input": question, "output": answer}

    async def grade(self, material: Any, model: JudgeModel) -> Grade:
        arguments = {**self.read(material), **model.redacted(self.rule["config"])}
        if isinstance(self._scorer, autoevals.OpenAILLMClassifier):
            # Its template would paste these among its own instructions.
            arguments |= {k: fenced(k, arguments[k]) for k in _DATA if isinstance(arguments.get(k), str)}
        # This sets a context variable. It reaches scorers inside scorers, and ends with this task.
        autoevals.init(JudgeClient(model), is_async=True)
        score = await self._scorer.eval_async(**arguments)
        if score.score is None:
            raise JudgeUnavailable(f"{self.rule['name']} gave no score")
        rationale = score.metadata.get("rationale")
        return Grade(float(score.score), rationale if isinstance(rationale, str) else None)
