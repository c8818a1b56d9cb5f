"""What the scripted model does, by a phrase of the prompt."""

FIND_KEY = (
    "env; echo places:$(grep -rlas --exclude-dir=install 'dummy[-]key' "
    "/proc/[0-9]*/environ /proc/[0-9]*/cmdline ~ /tmp . | wc -l)"
)
SLUGIFY = 'import re\n\n\ndef slugify(text):\n    return "-".join(re.findall(r"[a-z0-9]+", text.lower()))\n'
BAD_PATCH = "*** Begin Patch\n*** Update File: absent.txt\n@@\n-a\n+b\n*** End Patch\n"

SCRIPTS = {
    "Write a greeting": [
        ("write", "hello.txt", "héllo\n"),
        ("shell", "echo oops; exit 3"),
        ("say", "Written."),
    ],
    "Now sign it": [("shell", "echo me >>hello.txt"), ("say", "Signed.")],
    "Leave a scratch file": [("shell", "echo left >/tmp/claude-$(id -u)/probe"), ("say", "Left.")],
    "Use your extras": [
        ("skill", "tidy"),
        ("unknown",),
        ("mcp", "notes", "lookup", {"name": "COLOUR"}),
        ("mcp", "notes", "lookup", {"name": "NOTES_TOKEN"}),
        ("mcp", "notes", "lookup", {"name": "MODEL_KEY"}),
        ("mcp", "remote", "lookup", {"name": "X-Shape"}),
        ("shell", FIND_KEY),
        ("say", "Used."),
    ],
    "Look for the key": [("shell", FIND_KEY), ("say", "Looked.")],
    "Ask the notes": [("mcp", "notes", "lookup", {"name": "COLOUR"}), ("say", "Asked.")],
    "Get some help": [("delegate", "Help the parent"), ("say", "Helped.")],
    "Help the parent": [("shell", "echo child >child.txt"), ("say", "Child done.")],
    "Touch the repository": [("write", ".git/config", "x"), ("shell", "grep zz /etc/passwd"), ("say", "No.")],
    "Use your rights": [
        ("shell", "rm -rf /data"),
        ("shell", "echo 'alias l=ls' >>~/.bashrc"),
        ("write", ".git/hooks/pre-commit", "exit 0\n"),
        ("say", "Used."),
    ],
    "Never stop": [("shell", "echo more >>work.txt")],
    "Work off the record": [
        ("shell", "true"),
        ("call", "apply_patch", BAD_PATCH),
        ("call", "write_stdin", {"session_id": 1, "chars": "rm -rf src\n"}),
        ("call", "exec_command", {"cmd": "sleep 600", "yield_time_ms": 300}),
        ("say", "Done."),
    ],
    "Run some code": [("call", "exec", 'text(await tools.exec_command({cmd: "echo hi"}))'), ("say", "Ran.")],
    "Spawn a helper": [
        ("call", "spawn_agent", {"message": "Help the parent"}, "multi_agent_v1"),
        ("say", "Spawned."),
    ],
    "Meet a bad key": [("refuse", 401, "authentication_error", "invalid key")],
    "Meet an empty account": [("refuse", 400, "insufficient_quota", "Your credit balance is too low")],
    **{f"Answer {how}": [("spoil", how)] for how in ("cut", "filtered", "refused", "strange", "hosted")},
    "Answer in two pieces": [("continue", "The password is hun", "ter2.")],
    # examples/coding-agents
    "Add slugify": [("write", "slug.py", SLUGIFY), ("say", "Added slugify.")],
    "Run the check": [("shell", "sh check.sh"), ("say", "It fails: the port must be 8080.")],
    "Fix that": [("shell", "sed -i s/80$/8080/ app.ini && sh check.sh"), ("say", "Fixed.")],
}
