from niceeval import define_eval, define_judge
from niceeval.judges import factuality

polite = define_judge(name="polite", rubric="Is the answer polite?")


@define_eval
async def test(t):
    await t.send("What is the capital of France?")
    t.judge(t.reply, polite).at_least(0.7)
    t.judge(t.reply, factuality("Paris")).at_least(0.7)
