"""An agent that adds up the numbers in its input."""

import re

from niceeval.adapter import (
    ActionCalled,
    ActionResult,
    Agent,
    AgentContext,
    Message,
    TurnInput,
    TurnResult,
    define_agent,
)
from niceeval.plugin import validated


@validated
def calculator(prefix: str = "The sum is") -> Agent:
    async def send(input: TurnInput, ctx: AgentContext) -> TurnResult:
        numbers = [int(number) for number in re.findall(r"-?\d+", input.text)]
        return TurnResult(
            [
                ActionCalled(call_id="1", name="add", input={"numbers": numbers}),
                ActionResult(call_id="1", output=sum(numbers)),
                Message(text=f"{prefix} {sum(numbers)}."),
            ]
        )

    return define_agent(send, name="calculator", tool_observability=True)
