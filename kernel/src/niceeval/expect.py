"""Matches. Each name resolves through the `niceeval_matchers` hook, a plugin's as well as ours."""

from typing import TYPE_CHECKING

from niceeval._hooks.registry import public_attribute
from niceeval._matching.custom import define_match, define_score_match
from niceeval._model.match import Match, Result

if TYPE_CHECKING:
    from niceeval._judging.definition import define_judge
    from niceeval._matching.calls import event_match, tool_match
    from niceeval._matching.command import command_match
    from niceeval._matching.custom import satisfies
    from niceeval._matching.logic import all_of, any_of, not_
    from niceeval._matching.membership import excludes, includes
    from niceeval._matching.structure import equals, json_match
    from niceeval._matching.text import pattern, similarity
    from niceeval._matching.values import (
        between,
        close_to,
        command_succeeded,
        greater_or_equal,
        greater_than,
        is_defined,
        less_or_equal,
        less_than,
        valid_as,
    )
else:

    def __getattr__(name):
        if name == "define_judge":
            from niceeval._judging.definition import define_judge

            return define_judge
        return public_attribute("matchers", name, name)


__all__ = [
    "Match",
    "Result",
    "all_of",
    "any_of",
    "between",
    "close_to",
    "command_match",
    "command_succeeded",
    "define_judge",
    "define_match",
    "define_score_match",
    "equals",
    "event_match",
    "excludes",
    "greater_or_equal",
    "greater_than",
    "includes",
    "is_defined",
    "json_match",
    "less_or_equal",
    "less_than",
    "not_",
    "pattern",
    "satisfies",
    "similarity",
    "tool_match",
    "valid_as",
]
