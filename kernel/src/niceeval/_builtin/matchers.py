"""The built-in matches."""

from niceeval._hooks.specs import Factories, hookimpl


@hookimpl
def niceeval_matchers() -> Factories:
    from niceeval._matching import calls, command, custom, logic, membership, structure, text, values

    factories = [
        *(structure.equals, structure.json_match, membership.includes, membership.excludes),
        *(text.pattern, text.similarity, custom.satisfies, logic.all_of, logic.any_of, logic.not_),
        *(values.valid_as, values.is_defined, values.between, values.close_to, values.command_succeeded),
        *(values.greater_than, values.greater_or_equal, values.less_than, values.less_or_equal),
        *(calls.tool_match, calls.event_match, command.command_match),
    ]
    return {factory.__name__: factory for factory in factories}  # type: ignore[misc]
