"""Claude Code, Codex and bub, run in the experiment's sandbox."""

from typing import TYPE_CHECKING

from niceeval.plugin import Factories, hookimpl

__all__ = ["bub", "claude_code", "codex"]

if TYPE_CHECKING:
    from niceeval_coding_agents.agent import factory_of
    from niceeval_coding_agents.bub_cli import Bub
    from niceeval_coding_agents.claude_cli import ClaudeCode
    from niceeval_coding_agents.codex_cli import Codex

    claude_code, codex, bub = factory_of(ClaudeCode), factory_of(Codex), factory_of(Bub)
else:

    def claude_code(*args, **options):
        """Claude Code. `claude_cli.ClaudeCode` lists the options."""
        from niceeval_coding_agents.claude_cli import ClaudeCode

        return ClaudeCode(*args, **options).as_agent()

    def codex(*args, **options):
        """Codex. `codex_cli.Codex` lists the options."""
        from niceeval_coding_agents.codex_cli import Codex

        return Codex(*args, **options).as_agent()

    def bub(*args, **options):
        """bub. `bub_cli.Bub` lists the options."""
        from niceeval_coding_agents.bub_cli import Bub

        return Bub(*args, **options).as_agent()


@hookimpl
def niceeval_agents() -> Factories:
    return {"claude-code": claude_code, "codex": codex, "bub": bub}
