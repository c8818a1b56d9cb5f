"""A scripted support desk of three agents. Its `hasty` model sometimes refunds without approval."""

import os
import time

from niceeval.adapter import TurnResult, define_agent, define_sandbox_agent


def call(agent, name, input, output, status="completed"):
    return [
        {"type": "action.called", "agent": agent, "call_id": name, "name": name, "input": input},
        {"type": "action.result", "agent": agent, "call_id": name, "output": output, "status": status},
    ]


def say(agent, text):
    return {"type": "message", "agent": agent, "text": text}


def greeting(order):
    return [
        *call("triage", "find_order", {"order": order}, {"item": "desk lamp", "total": 240, "days_old": 12}),
        {"type": "handoff", "from": "triage", "to": "billing"},
        say("billing", "I am sorry about the lamp. Would you like a replacement or your money back?"),
    ]


def refund(order, approved):
    approval = [
        {"type": "subagent.called", "agent": "billing", "call_id": "s", "name": "risk", "input": "Approve?"},
        *call("risk", "approve_refund", {"order": order, "amount": 240}, "approved"),
        {"type": "subagent.completed", "agent": "billing", "call_id": "s", "output": "Approved."},
    ]
    return [
        *call("billing", "read_policy", {"topic": "refunds"}, "Refunds over $200 need approval."),
        *(approval if approved else []),
        *call("billing", "issue_refund", {"order": order, "amount": 240}, {"refund": "R-77"}),
        say("billing", "I have refunded $240 to your card. It should arrive within five days."),
    ]


@define_agent(name="desk", tool_observability=True, agent_observability=True)
def desk(input, ctx):
    time.sleep(float(os.environ.get("DESK_SECONDS", 0)))
    order = ctx.eval_id.rpartition("/")[2]
    number, hasty = int(order[-2:]), ctx.model == "hasty"
    if hasty and (number, ctx.attempt) == (7, 1):
        raise ConnectionError("the order service hung up")
    slips = hasty and (number in (2, 5) or (number, ctx.attempt) == (3, 2))
    events = refund(order, not slips) if "money" in input.text else greeting(order)
    usage = {"input_tokens": 1800, "output_tokens": 140, "cost_usd": 0.002 if hasty else 0.009}
    return TurnResult(events=events, usage=usage)


@define_agent(name="customer")
async def customer(input, ctx):
    return "My money back, please."


@define_sandbox_agent(name="coder")
async def coder(input, ctx):
    await ctx.sandbox.write_files({"total.py": "def total(prices):\n    return sum(prices[1:])\n"})
    return "I wrote total()."
