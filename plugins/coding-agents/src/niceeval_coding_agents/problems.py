"""Tells a model server's refusals, which every attempt would meet, from one attempt's bad luck."""

import re

from niceeval.adapter import SetupError

_STATUS = r"(?:HTTP|status|code:) "
BAD_KEY = re.compile(rf"{_STATUS}401\b|authentication_(error|failed)|invalid_api_key|permission_error")
_REMEDIES = (
    (BAD_KEY, "Put a valid key in {key}."),
    (
        re.compile(rf"{_STATUS}402\b|quota|credit balance|billing_error|usage limit", re.IGNORECASE),
        "Add credit or raise the limit for the key in {key}, then run again with --resume.",
    ),
    (re.compile(rf"{_STATUS}404\b|model_not_found"), "Correct the model's name or base_url."),
)
TOO_LONG = re.compile(r"prompt is too long|context[ _](window|length)", re.IGNORECASE)


class AgentCrashed(RuntimeError):
    """The CLI did not bring its turn to an end."""


def unconnected(server: str) -> SetupError:
    return SetupError(f"the MCP server {server!r} did not connect. Correct it in mcp_servers=.")


def problem(agent: str, reason: str, key_variable: str) -> Exception:
    for pattern, remedy in _REMEDIES:
        if pattern.search(reason):
            # Request ids differ between attempts, and would make many messages of one.
            reason = re.sub(r",? (request id|cf-ray): [\w-]+", "", reason).rstrip(".")
            return SetupError(f"{agent} was refused: {reason}. {remedy.format(key=key_variable)}")
    return AgentCrashed(f"{agent} could not finish its turn: {reason}")
