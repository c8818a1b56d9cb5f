"""Puts an agent in a container that has no network, with the scripted model on its loopback."""

import os

from niceeval_docker import docker_sandbox

CACHE = os.environ["CLI_CACHE"]
SYSTEM_PATH = "/usr/bin:/bin"


def container(path=f"{CACHE}/bin:{SYSTEM_PATH}", env=(), **options):
    return docker_sandbox(
        image=os.environ["IMAGE"],
        network=False,
        mounts={CACHE: CACHE, os.environ["GUEST"]: "/guest"},
        env={"PATH": path, **dict(env)},
        **options,
    )


def scripted(agent):
    async def setup(ctx):
        await ctx.sandbox.run_command("/usr/bin/python3", ["/guest/model.py"])
        await agent.setup(ctx)

    return agent.model_copy(update={"setup": setup})


def chosen(**options):
    import niceeval_coding_agents

    factory, model = os.environ["FACTORY"], os.environ["MODEL"]
    return scripted(getattr(niceeval_coding_agents, factory)(model=model, api_key_env="MODEL_KEY", **options))
