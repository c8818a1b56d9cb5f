"""The built-in agents."""

from niceeval._hooks.specs import Factories, hookimpl


@hookimpl
def niceeval_agents() -> Factories:
    from niceeval._builtin.agents.http import http_agent
    from niceeval._builtin.agents.openai_chat import openai_chat_agent
    from niceeval._builtin.agents.simulated_user import simulated_user

    return {"http": http_agent, "openai-chat": openai_chat_agent, "simulated-user": simulated_user}
