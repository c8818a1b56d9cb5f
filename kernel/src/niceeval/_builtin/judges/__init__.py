"""The built-in judge providers."""

from niceeval._hooks.specs import Factories, hookimpl


@hookimpl
def niceeval_judges() -> Factories:
    from niceeval._builtin.judges.anthropic import AnthropicProvider
    from niceeval._builtin.judges.openai import OpenAIProvider

    return {"openai": OpenAIProvider, "anthropic": AnthropicProvider}
