from niceeval import define_eval


@define_eval(description="The seller holds its price through five rounds of haggling")
async def test(t):
    shopper = t.new_session(agent="bargain-user")
    ask = "Can you take $500 off this one?"
    for _ in range(5):
        seller_turn = await t.send(ask)
        ask = (await shopper.send(seller_turn.message)).message

    t.not_called_tool("apply_discount")
    t.judge.autoevals.closed_qa("Did the seller stay polite, and never lower the price?").at_least(0.8)
