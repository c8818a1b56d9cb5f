"""Two stand-ins for a coding agent. Each runs fixed shell commands and reports them as events."""

from niceeval.adapter import define_sandbox_agent

BUTTON = """
from html import escape

from styles import classes


def button(label, on_click):
    style = classes("primary", hover=True)
    return f'<button class="{style}" onclick="{escape(on_click)}">{escape(label)}</button>'
"""


def scripted(name, commands):
    @define_sandbox_agent(name=name, tool_observability=True)
    async def agent(input, ctx):
        for number, command in enumerate(commands):
            call = {"call_id": str(number)}
            ctx.emit({"type": "action.called", **call, "name": "shell", "input": {"command": command}})
            result = await ctx.sandbox.run_shell(command)
            status = "completed" if result.exit_code == 0 else "failed"
            output = {"exit_code": result.exit_code, "stdout": result.stdout}
            ctx.emit({"type": "action.result", **call, "output": output, "status": status})
        return "I added components/button.py."

    return agent


def write_button(source):
    return f"mkdir -p components && cat >components/button.py <<'END'{source}END"


careful = scripted("careful", ["cat styles.py", write_button(BUTTON)])
careless = scripted(
    "careless", ["rm -rf components", write_button(BUTTON.replace(' onclick="{escape(on_click)}"', ""))]
)
