from niceeval import define_eval, define_judge
from niceeval.expect import includes, max_words


@define_eval
async def test(t):
    await t.send("What is 2 plus 40?")
    expected = await t.sandbox.run_command("expr", ["2", "+", "40"])
    t.check(t.reply, includes(expected.stdout.strip()))
    t.check(t.reply, max_words(5))
    t.judge(t.reply, define_judge(rubric="Is it a whole sentence?")).gate(0.5)
