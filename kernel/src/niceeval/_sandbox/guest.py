"""A started machine, with its working directory and HOME ready for its user."""

import posixpath
from shlex import quote
from typing import Self

from niceeval._sandbox.backend import Machine, SandboxBackend
from niceeval._sandbox.errors import SandboxError
from niceeval._sandbox.shell import Shell, first_lines

_SURVEY = """
for tool in cat find grep id mkdir rm stat tar xargs; do
    command -v $tool >/dev/null || { echo "it has no $tool" >&2; exit 1; }
done
[ -d "$HOME" ] && [ -w "$HOME" ] && [ "$HOME" != / ] || { HOME=/tmp/home; mkdir -p $HOME; }
printf '%s\\n' "$HOME"; command -v sh || echo sh; command -v setsid || echo
[ -d "$workdir" ] || mkdir -p "$workdir"
[ -w "$workdir" ] || echo "$(id -u):$(id -g)"
"""


class Guest:
    def __init__(self, machine: Machine, backend: SandboxBackend, workdir: str) -> None:
        self.shell = Shell(machine, user=backend.user, switches_users=backend.switches_users)
        self.workdir = workdir
        self.home = self.sh = self.setsid = ""

    async def settle(self) -> Self:
        workdir = quote(self.workdir)
        reply = await self.shell.ask(f"workdir={workdir}{_SURVEY}")
        if reply.status != 0:
            raise SandboxError(f"the sandbox's image cannot be used: {first_lines(reply.problem)}")
        self.home, self.sh, self.setsid, *owner = reply.data.decode().splitlines()
        if owner:
            code = f"mkdir -p {workdir} && chown {quote(owner[0])} {workdir}"
            await self.shell.insist(f"create {self.workdir}", code)
        return self

    def resolve(self, path: str) -> str:
        if path == "~" or path.startswith("~/"):
            path = self.home + path[1:]
        return posixpath.normpath(posixpath.join(self.workdir, path))
