"""Runs a table of small evals as one real project, so that each rule costs no process of its own."""

import textwrap
from dataclasses import dataclass

import pytest

from harness import Project

PUPPET = """
import asyncio, json
from niceeval.adapter import define_agent

async def obey(input, ctx):
    '''Returns whatever turn the input spells out as JSON. Other text is echoed.'''
    if input.responses:
        answers = [[r.request_id, r.option, r.text] for r in input.responses]
        return ctx.session.state["then"] | {"data": answers}
    if not input.text.startswith("{"):
        return input.text
    turn = json.loads(input.text)
    ctx.session.state["then"] = turn.pop("then", {})
    ctx.emit(*turn.pop("emit", ()))
    await asyncio.sleep(turn.pop("sleep", 0))
    if "raises" in turn:
        raise RuntimeError(turn["raises"])
    return turn

seen = define_agent(obey, name="seen", tool_observability=True, agent_observability=True, members=["idle"])
tools_only = define_agent(obey, name="tools-only", tool_observability=True)
blind = define_agent(obey, name="blind")
"""

WORDS = """
import json

def turn(*parts, **fields):
    return json.dumps({"events": [event for part in parts for event in part], **fields})

def say(text, role="assistant", **more):
    return [{"type": "message", "role": role, "text": text, **more}]

def call(name, input=None, output="ok", status="completed", id="c", kind="action", **more):
    called = [{"type": f"{kind}.called", "callId": id, "name": name, "input": input, **more}]
    return called if status == "pending" else called + result(id, output, status, kind, **more)

def result(id, output="ok", status="completed", kind="action", **more):
    type = "action.result" if kind == "action" else "subagent.completed"
    return [{"type": type, "call_id": id, "output": output, "status": status, **more}]

def event(type, **fields):
    return [{"type": type, **fields}]
"""

HEADER = "import asyncio, re\nfrom niceeval import *\nfrom niceeval.expect import *\nfrom words import *\n"
FIRST_LINE = HEADER.count("\n") + 3
_LETTERS = {"matched": "+", "mismatched": "-", "measured": "~", "unavailable": "?", "errored": "!"}


@dataclass
class Rule:
    """`outcomes` has a mark per assertion: + matched, - mismatched, ~ measured, ? unavailable, ! errored."""

    body: str
    verdict: str
    outcomes: str | None = None
    error: str | None = None
    line: int | None = None
    score: object = ...
    decorator: str = "define_eval"

    def source(self):
        body = textwrap.indent(textwrap.dedent(self.body).strip(), "    ")
        return f"{HEADER}@{self.decorator}\nasync def test(t):\n{body}\n"

    def check(self, attempt):
        outcomes = "".join(_LETTERS[assertion["outcome"]] for assertion in attempt["assertions"])
        wanted = outcomes if self.outcomes is None else self.outcomes.replace(" ", "")
        reasons = [attempt["error"], *(assertion["reason"] for assertion in attempt["assertions"])]
        assert (attempt["verdict"], outcomes) == (self.verdict, wanted), reasons
        if self.error:
            assert self.error in attempt["error"]
        if self.line:
            assert f"{attempt['eval']}.eval.py:{FIRST_LINE + self.line - 1}:" in attempt["error"]
        if self.score is not ...:
            assert attempt["score"] == pytest.approx(self.score)


def scored(body, verdict, outcomes=None, **more):
    return Rule(body, verdict, outcomes, decorator="define_score_eval", **more)


def puppet_project(root, agent="seen"):
    experiment = f"from niceeval import define_experiment\nexperiment = define_experiment(agent={agent!r})"
    return Project(root).write(
        {"adapters/puppet.py": PUPPET, "words.py": WORDS, "experiments/x.py": experiment}
    )


def run_rules(root, rules, *flags, agent="seen"):
    project = puppet_project(root, agent)
    project.write({f"evals/{name}.eval.py": rule.source().encode() for name, rule in rules.items()})
    project.outcome = project.run("exp", "x", *flags)
    assert not project.outcome.stderr, project.outcome.stderr
    project.results = project.by_eval()
    return project
