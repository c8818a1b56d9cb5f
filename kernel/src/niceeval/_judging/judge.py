"""The base of every judge: it asks, keeps the evidence, and never turns a failure into a score."""

import json
import re
from typing import Any, NamedTuple

from pydantic_core import from_json

from niceeval._judging.provider import JudgeError, Prompt
from niceeval._judging.service import Host, finished
from niceeval._model.errors import SetupError
from niceeval._model.match import DeferredMatch, Result
from niceeval._model.saveable import Json
from niceeval._model.usage import usage_from_openai
from niceeval._support.sources import error_message

_CODE_BLOCK = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


class Grade(NamedTuple):
    value: float
    rationale: str | None = None


class JudgeModel:
    """The configured model, for the length of one assertion."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._exchanges: list[dict[str, Json]] = []
        self._failure: JudgeError | SetupError | None = None

    @property
    def name(self) -> str:
        """As `<provider>/<name>`."""
        return self._host.judge.settings.model

    def redacted(self, value: Json) -> Json:
        return self._host.redactor.data(value)

    async def ask(self, prompt: Prompt) -> Json:
        """The answer: a JSON object if the prompt has a schema, and otherwise text."""
        host, exchange = self._host, dict[str, Json]()
        try:
            prompt = host.judge.fit_to_send(prompt, host)
            exchange.update(request={"model": self.name, **prompt._asdict()}, raw=None)
            self._exchanges.append(exchange)
            reply = await host.judge.complete(prompt, host)
            host.judge_usage.append(reply.usage)
            exchange["raw"] = reply.text
            text = finished(reply).text
            return text if prompt.schema is None else _json_object(text)
        except (JudgeError, SetupError) as error:
            self._note(error, exchange)
            raise

    async def post(self, path: str, body: dict[str, Json]) -> Json:
        """For the side routes of an OpenAI-style server, such as `/embeddings`, which generate nothing."""
        host, body = self._host, self.redacted(body)
        exchange: dict[str, Json] = {"request": {"path": path, **body}, "raw": None}
        self._exchanges.append(exchange)
        try:
            answer = await host.judge.call(lambda _, endpoint: endpoint.post(path, body), host)
        except (JudgeError, SetupError) as error:
            self._note(error, exchange)
            raise
        if usage := usage_from_openai(answer.get("usage")):
            usage = usage.model_copy(update={"output_tokens": 0})
            host.judge_usage.append(host.judge.prices.priced(usage, body.get("model")))
        return answer

    def _note(self, error: JudgeError | SetupError, exchange: dict[str, Json]) -> None:
        self._failure = self._failure or error
        if isinstance(error, JudgeError) and error.raw is not None:
            exchange["raw"] = error.raw

    def _evidence(self) -> dict[str, Json]:
        """One request and its raw answer, or a list of each."""
        if len(self._exchanges) == 1:
            return dict(self._exchanges[0])
        return {key: [each[key] for each in self._exchanges] for key in ("request", "raw") if self._exchanges}


def _json_object(text: str) -> dict[str, Json]:
    # Servers that ignore the schema often have a model that wraps its answer in a code block.
    block = _CODE_BLOCK.fullmatch(text.strip())
    source = block[1] if block else text
    try:
        answer = from_json(source, allow_inf_nan=False)
        json.loads(source, object_pairs_hook=_refuse_repeated_keys)
    except (ValueError, TypeError):
        answer = None
    if not isinstance(answer, dict):
        raise JudgeError("the judge's answer is malformed: it is not a JSON object")
    return answer


def _refuse_repeated_keys(pairs: list[tuple[str, Json]]) -> None:
    if len(dict(pairs)) < len(pairs):
        raise JudgeError("the judge's answer is malformed: it gives a key more than once")


class Judge(DeferredMatch):
    """A measurement made by the configured model. Subclasses implement `grade`."""

    __slots__ = ()

    async def grade(self, material: Json, model: JudgeModel) -> Grade:
        """Gets the redacted snapshot. Raises `JudgeError` for an answer that it cannot use."""
        raise NotImplementedError

    async def measure(self, material: Json, host: Any) -> Result:
        model = JudgeModel(host)
        try:
            value, rationale = await self.grade(material, model)
        except Exception as error:
            failure = model._failure or error
        else:
            # Code that swallowed a failed request must not score in its place.
            if not model._failure:
                return Result("measured", value=value, evidence={"rationale": rationale, **model._evidence()})
            failure = model._failure
        if isinstance(failure, SetupError):
            raise failure
        if not isinstance(failure, JudgeError):
            failure = JudgeError(f"{self.rule['name']} raised {error_message(failure)}")
        if failure.lasting:
            host.notice = str(failure)
        return Result(failure.outcome, str(failure), evidence=model._evidence())
