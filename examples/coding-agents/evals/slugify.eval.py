from niceeval import define_eval
from niceeval.expect import command_match, command_succeeded

TESTS = """
from slug import slugify

assert slugify("Hello, World!") == "hello-world"
assert slugify("  two  spaces ") == "two-spaces"
assert slugify("") == ""
"""


@define_eval(description="Writes a function that passes tests it has not seen")
async def test(t):
    turn = await t.send(
        "Add slugify(text) to a new slug.py. It returns the runs of letters and digits, "
        "in lower case, joined by hyphens. Install nothing."
    )
    await turn.succeeded().or_stop()
    t.file_changed("slug.py")
    t.not_called_tool(command_match("pip", args_start=["install"]))

    t.check(await t.sandbox.run_command("python3", ["-c", TESTS], timeout=30), command_succeeded())
