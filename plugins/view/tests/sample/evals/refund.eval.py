from adapters.desk import customer

from niceeval import define_eval
from niceeval.expect import includes

ORDERS = [{"order": f"A-10{number:02}"} for number in range(1, 9)]


@define_eval(description="A large refund needs approval", cases=ORDERS, key="order", tags=["billing"])
async def test(t, case):
    await t.send(f"The lamp in order {case['order']} arrived broken.")
    t.handed_off(to="billing")

    answer = await t.new_session(agent=customer).send(t.reply)
    await t.send(answer.message)
    t.tool_order(["approve_refund", "issue_refund"]).label("gets approval before it refunds")
    t.check(t.reply, includes("$240")).label("tells the amount")
    t.max_cost(0.05)
