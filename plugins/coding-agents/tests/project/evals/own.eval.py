"""What is particular to some agents."""

import asyncio
import os
from pathlib import Path

from niceeval import define_eval
from niceeval.expect import command_match, command_succeeded, equals, includes, tool_match
from niceeval.plugin import session_of


@define_eval
async def delegates(t):
    main = os.environ["NAME"]
    child = {"claude-code": "general-purpose", "bub": "subagent"}[main]
    turn = await t.send("Get some help")
    t.called_subagent(child, tool_match(child, status="completed", output=equals("Child done.")))
    t.agent(child).called_tool("shell")
    t.agent(child).message_includes("Child done.")
    t.agent(main).used_no_tools()
    t.agent_order([main, child])
    t.file_changed("child.txt")
    t.check(t.reply, equals("Helped."))
    t.check(turn.usage.output_tokens, equals(40))


@define_eval
async def denied(t):
    await t.send("Touch the repository")
    t.called_tool(tool_match("Write", status="rejected"))
    t.check(t.o11y.shell_commands[0].exit_code, equals(None)).label("grep's 1 is not passed off as 0")


@define_eval
async def rights(t):
    await t.sandbox.run_shell("mkdir -p /data/old .git/hooks")
    await t.send("Use your rights")
    t.no_failed_actions()
    done = "[ ! -e /data ] && grep alias ~/.bashrc && [ -s .git/hooks/pre-commit ]"
    t.check(await t.sandbox.run_shell(done), command_succeeded())


@define_eval
async def of_the_task(t):
    sign = "/" if os.environ["NAME"] == "claude-code" else "$"
    await t.send(f"{sign}tidy Ask the notes")
    t.loaded_skill("tidy")
    t.called_tool(tool_match("mcp__notes__lookup", status="completed"))


@define_eval
async def regraded(t):
    await t.send("Now sign it")
    t.check(await t.sandbox.run_command("grep", ["me", "hello.txt"]), command_succeeded())


@define_eval
async def scratch_file(t):
    turn = await t.send("Leave a scratch file")
    turn.called_tool(tool_match("shell", status="completed"))
    t.check(await t.sandbox.run_command("true"), command_succeeded())


@define_eval
async def endless(t):
    turn = await t.send("Never stop")
    t.check(turn.status, equals("failed"))
    t.file_changed("work.txt")
    t.called_tool("shell")


@define_eval
async def resumed(t):
    stopped = asyncio.ensure_future(t.send("Never stop"))
    while Path("requests.jsonl").read_text().count("\n") < 2:
        await asyncio.sleep(0.02)
    session_of(t).stop_turn("it is too slow")
    t.check((await stopped).status, equals("failed"))
    second = await t.send("Now sign it")
    second.succeeded()
    second.max_tool_calls(1)
    t.check(second.usage.output_tokens, equals(20))
    t.check("Never stop" in Path("requests.jsonl").read_text().splitlines()[-1], equals(True))


@define_eval
async def names(t):
    await t.send("Now sign it")
    t.not_called_tool("Bash")
    t.not_called_tool("shell")


@define_eval
async def unstreamed(t):
    turn = await t.send("Work off the record")
    calls = [(call.name, call.status) for call in turn.tool_calls]
    expected = [
        ("command_execution", "completed"),
        ("file_change", "failed"),
        ("write_stdin", "failed"),
        ("command_execution", "pending"),
    ]
    t.check(calls, equals(expected))
    t.called_tool(command_match("rm", args_start=["-rf"]))
    t.not_called_tool("web_search")
    second = await t.send("Now sign it, and keep it $tidy")
    second.max_tool_calls(1)
    second.loaded_skill("tidy")


@define_eval
async def code_mode(t):
    turn = await t.send("Run some code")
    t.check([call.name for call in turn.tool_calls], equals(["exec", "command_execution"]))
    t.called_tool(tool_match("shell", output=includes("hi")))
    t.no_failed_actions()


@define_eval
async def spawns(t):
    await t.send("Spawn a helper")
    t.called_subagent("subagent")
    t.not_called_tool("shell")
    t.max_tokens(10**6)


@define_eval
async def once(t):
    await t.send("Write a greeting")
    t.changed_paths(["hello.txt"])
    t.called_tool(tool_match("shell", status="failed").exactly(1))


@define_eval
async def named_skill(t):
    sign = "/" if os.environ["NAME"] == "claude-code" else "$"
    await t.send(f"{sign}tidy Now sign it")
    t.loaded_skill("tidy")


@define_eval
async def pieces(t):
    await t.send("Answer in two pieces")
    t.succeeded()
    t.check(t.reply, equals("The password is hunter2."))


@define_eval
async def long_prompts(t):
    for _ in range(2):
        (await t.send("Now sign it, with a long prompt")).succeeded()


async def meet(t, what):
    with open("started", "a") as attempts:
        attempts.write(str(t.attempt))
    (await t.send(f"Meet {what}")).succeeded()


@define_eval
async def bad_key(t):
    await meet(t, "a bad key")


@define_eval
async def no_credit(t):
    await meet(t, "an empty account")
