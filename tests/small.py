"""The source of small projects."""

import textwrap

IMPORTS = """\
import asyncio, os, pathlib, sys, time
from niceeval import *
from niceeval.adapter import NotAccepted, TurnResult, define_agent
from niceeval.expect import *
def note(text):
    with open("calls.log", "a") as log:
        log.write(f"{text}\\n")
"""
ECHO = "return input.text"
PASSES = "await t.send('hi')\nt.check(t.reply, equals('hi'))"
BODY_LINE = IMPORTS.count("\n") + 3


def _function(head, body):
    return f"{IMPORTS}{head}\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"


def module(body):
    return IMPORTS + textwrap.dedent(body)


def agent(body=ECHO, options="", kind="async def"):
    return _function(f"@define_agent({options})\n{kind} bot(input, ctx):", body)


def eval_file(body=PASSES, options=""):
    return _function(f"@define_eval({options})\nasync def test(t{', case' * ('cases=' in options)}):", body)


def experiment(options="", before=""):
    options = options if "agent=" in options else f"agent='bot', {options}"
    return module(f"{textwrap.dedent(before)}\nexperiment = define_experiment({options})")


def config(options, before=""):
    return module(f"{textwrap.dedent(before)}\nconfig = define_config({options})")


def write_basic(project, bot=None, x=None, **evals):
    """An agent `bot`, an experiment `x`, and evals by name (by default one that passes)."""
    files = {f"evals/{name}.eval.py": text for name, text in (evals or {"a": eval_file()}).items()}
    return project.write({"adapters/bot.py": bot or agent(), "experiments/x.py": x or experiment(), **files})


def notes(project):
    """What the project's code has passed to `note`."""
    log = project.root / "calls.log"
    return log.read_text().split() if log.exists() else []
