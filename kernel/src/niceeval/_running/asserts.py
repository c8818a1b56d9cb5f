"""Rewrites an eval file's plain `assert`s, to know that one ran and to show both of its sides."""

import ast
from types import CoroutineType
from typing import Any, TypeVar

from niceeval._authoring.state import AttemptState, current_attempt
from niceeval._model.match import Result
from niceeval._model.saveable import saveable_or_note

T = TypeVar("T")
_OPERATORS: dict[type, str] = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}


def _note(value: T, line: int, operator: str | None = None) -> T:
    if attempt := current_attempt.get():
        if isinstance(value, CoroutineType):
            value.close()
            attempt.mistake("this asserts on a coroutine that was never awaited. Put `await` before it.")
        left = attempt.asserted
        attempt.asserted = (*left[:2], operator, value) if operator and left else (line, value)
    return value


HELPERS = {"__niceeval_note__": _note}


def rewrite(tree: ast.Module) -> ast.Module:
    def noted(value: ast.expr, *more: Any) -> ast.expr:
        call = ast.Call(ast.Name("__niceeval_note__", ast.Load()), [value, *map(ast.Constant, more)], [])
        for node in (call, call.func, *call.args[1:]):
            ast.copy_location(node, value)
        return call

    # Only statements can hold an `assert`, so expressions are not walked.
    pending: list[ast.AST] = [tree]
    while pending:
        node = pending.pop()
        for block in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending += getattr(node, block, ())
        if isinstance(node, ast.Assert):
            test = node.test
            if isinstance(test, ast.Compare) and len(test.ops) == 1:
                test.left = noted(test.left, node.lineno)
                test.comparators = [noted(test.comparators[0], node.lineno, _OPERATORS[type(test.ops[0])])]
            else:
                node.test = noted(test, node.lineno)
    return tree


def record_failure(attempt: AttemptState, error: AssertionError) -> None:
    """A failed `assert` is saved as an unmet gate."""
    source = attempt.files.describe(error, "exception")["source"] or attempt.source
    line, *sides = attempt.asserted or (0,)
    config, subject = {}, None
    if source.endswith(f":{line}"):
        subject = saveable_or_note(sides[0])
        if len(sides) == 3:
            config = {"operator": sides[1], "right": saveable_or_note(sides[2])}
    result = Result("mismatched", str(error) or None)
    assertion = attempt.register({"name": "assert", "config": config}, subject, result)
    assertion["gate"], assertion["source"] = True, source
