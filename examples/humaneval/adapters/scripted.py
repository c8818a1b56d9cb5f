"""The best and the worst agent, which show that the eval can tell them apart."""

from problems import PROBLEMS

from niceeval.adapter import define_sandbox_agent

SOLUTIONS = {problem["prompt"]: problem["canonical_solution"] for problem in PROBLEMS}


def completing(name, body_for):
    @define_sandbox_agent(name=name)
    async def agent(input, ctx):
        stub = await ctx.sandbox.read_text("solution.py")
        await ctx.sandbox.write_files({"solution.py": stub + body_for(stub)})
        return "Done."

    return agent


canonical = completing("canonical", lambda stub: SOLUTIONS[stub])
empty = completing("empty", lambda stub: "    pass\n")
