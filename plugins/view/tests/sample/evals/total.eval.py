from niceeval import define_eval, define_judge
from niceeval.expect import command_succeeded

CHECK = "from total import total; assert total([1, 2]) == 3, 'the first price is missing'"


@define_eval(tags=["code"])
async def test(t):
    await t.sandbox.write_files({"total.py": "def total(prices):\n    pass\n"})
    await t.send("Implement total().")
    t.file_changed("total.py")
    t.check(await t.sandbox.run_command("python3", ["-c", CHECK]), command_succeeded())
    t.used_no_tools()
    t.judge(t.reply, define_judge("Does the reply explain the change?", name="explains")).at_least(0.7)
