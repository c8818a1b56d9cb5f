"""One attempt's sandbox: when it starts and stops, and what happens around each send."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Awaitable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from shlex import quote
from typing import TYPE_CHECKING, Protocol, TypeVar

import anyio

from niceeval._model.records import CommandRecord, FileChange, SandboxRecord
from niceeval._model.redaction import Redactor
from niceeval._model.saveable import Json
from niceeval._sandbox.backend import Machine
from niceeval._sandbox.diff import ChangedFile, Diff, Edit, with_edit
from niceeval._sandbox.errors import SandboxError
from niceeval._sandbox.guest import Guest
from niceeval._sandbox.output import CommandResult, ends_of
from niceeval._sandbox.sandbox import Sandbox
from niceeval._sandbox.tracker import RESULTS, RESULTS_FOLDER, Tracker

if TYPE_CHECKING:
    from niceeval._sandbox.service import SandboxService

T = TypeVar("T")
_LOGGED_OUTPUT = 64 * 1024
_SAVED_PATCHES = 16 * 2**20
_CAPTURE_SECONDS = 120
# Never follows a symlink that the agent left there.
_REMOVE_RESULTS = (
    f"if [ -L {RESULTS_FOLDER} ] || [ ! -d {RESULTS_FOLDER} ]; then rm -f {RESULTS_FOLDER}; "
    f"else chmod u+rwx {RESULTS_FOLDER}; rm -rf {RESULTS} && {{ rmdir {RESULTS_FOLDER} || :; }}; fi"
)


class WorkspaceHost(Protocol):
    """The attempt, as its sandbox sees it."""

    secrets: dict[str, str]
    """Each value that `redactor` must hide from now on, with its name."""

    @property
    def timeout(self) -> float: ...

    @property
    def redactor(self) -> Redactor: ...

    async def off_the_clock(self, phase: str, work: Awaitable[T]) -> T:
        """Awaits work that the attempt's timeout does not cover, and notes it in the trace."""

    def behaviour(self) -> dict[str, Json]:
        """The `o11y` object of `__niceeval__/results.json`, as of now."""


class Workspace:
    """Creating it is free: it starts at `start()` or at first use."""

    def __init__(self, service: "SandboxService", host: WorkspaceHost, *, for_setup: bool = False) -> None:
        self._service, self._host, self._for_setup = service, host, for_setup
        self._id = os.urandom(8).hex()
        self.backend, self.root, self.ignore_rules = service.backend, service.root, service.ignore_rules
        self.workdir = self.backend.workdir_of(self._id)
        self.sandbox, self.agent_sandbox = Sandbox(self, "eval"), Sandbox(self, "agent")
        self.secrets = host.secrets
        self.sends_in_flight = self.sends_finished = 0
        self.diff = Diff({})
        self.diff_lost: str | None = None
        self._edits: dict[str, tuple[Edit, ...]] = {}
        self._commands: list[CommandRecord] = []
        self._lock = asyncio.Lock()
        self._launch: asyncio.Task[Machine] | None = None
        self._guest: Guest | None = None
        self._tracker: Tracker | None = None
        self._closed = False
        self._kept: str | None = None

    @property
    def redactor(self) -> Redactor:
        return self._host.redactor

    def learn_secrets(self, variables: Mapping[str, str]) -> None:
        self.secrets.update({value: name for name, value in variables.items() if value})

    def log(self, result: CommandResult) -> None:
        record = result.__saveable__()
        if len(record["stdout"]) > _LOGGED_OUTPUT:
            record["stdout"], record["stdout_cut"] = ends_of(record["stdout"], _LOGGED_OUTPUT), True
        if len(record["stderr"]) > _LOGGED_OUTPUT:
            record["stderr"], record["stderr_cut"] = ends_of(record["stderr"], _LOGGED_OUTPUT), True
        self._commands.append(record)

    async def start(self) -> None:
        if not self._tracker:
            async with self._lock:
                if not self._tracker:
                    await self._host.off_the_clock("sandbox.start", self._start())

    async def guest(self) -> Guest:
        await self.start()
        assert self._guest
        return self._guest

    async def _start(self) -> None:
        if not self._for_setup:
            await self._service.prepare()
        if self._closed:
            raise SandboxError("the sandbox has been stopped. Use it only while its attempt runs.")
        # A task of its own, so that an interrupt cannot lose a machine that is half made.
        self._launch = self._launch or asyncio.create_task(self._service.launch(self._id, self._host.timeout))
        machine = await asyncio.shield(self._launch)
        self._guest = self._guest or Guest(machine, self.backend, self.workdir)
        await self._guest.settle()
        if self._service.repeats_setup:
            await self._service.run_setup(Workspace(self._service, self._host)._adopt(self._guest))
        tracker = Tracker(self._guest.shell, self.workdir, self.ignore_rules)
        if self.sends_in_flight:
            await tracker.changes()
        elif self.sends_finished:
            await self._publish_results()
        self._tracker = tracker

    def _adopt(self, guest: Guest) -> "Workspace":
        """Stands on another workspace's machine, to run setup there without showing in its record."""
        self._guest, self.workdir = guest, guest.workdir
        self._tracker = Tracker(guest.shell, self.workdir, self.ignore_rules)
        return self

    async def before_send(self) -> None:
        async with self._lock:
            if self._tracker and not self.sends_in_flight:
                await self._in_workdir(f"remove {RESULTS}", _REMOVE_RESULTS)
                await self._tracker.changes()
            self.sends_in_flight += 1

    async def after_send(self) -> None:
        """Called under a shield, also after a timeout or an error, once the turn is in `behaviour()`."""
        async with self._lock:
            if not self.sends_in_flight:
                return
            try:
                await self._capture()
            finally:
                self.sends_in_flight -= 1
                self.sends_finished += 1
            if self._tracker and not self.sends_in_flight:
                with anyio.fail_after(_CAPTURE_SECONDS):
                    await self._publish_results()

    @asynccontextmanager
    async def untracked(self) -> AsyncIterator[None]:
        await self.start()
        assert self._tracker
        async with self._lock:
            if self.sends_in_flight:
                await self._capture()
        try:
            yield
        finally:
            async with self._lock:
                await self._tracker.changes()

    async def _capture(self) -> None:
        if not self._tracker:
            return
        try:
            with anyio.fail_after(_CAPTURE_SECONDS):
                changes = await self._tracker.changes()
        except (SandboxError, TimeoutError) as error:
            self.diff_lost = f"the agent's changes could not be captured: {str(error) or 'it took too long'}"
            return
        files, redactor = dict(self.diff), self.redactor
        for path, edit in changes.items():
            edits = self._edits[path] = with_edit(self._edits.get(path, ()), edit)
            if edits and (edits[0].before or edits[-1].after):
                files[path] = ChangedFile(path, edits, redactor)
            else:
                files.pop(path, None)
        self.diff = Diff(files)

    def diff_gap(self, paths: Sequence[str]) -> str | None:
        """Why the lack of a change, to these paths or to any, proves nothing."""
        if self.sends_in_flight:
            return "a send is in flight, so the agent's changes are not all known"
        if not self.sends_finished:
            return "no send has finished, so the agent has had no chance to change anything"
        for path in paths:
            if path.startswith("../"):
                return f"{path} is outside the working directory, where changes are not tracked"
            if self.ignore_rules.ignores(path):
                return f"changes to {path} are not tracked. Take it out of the sandbox's diff_ignore."
        return None

    async def _publish_results(self) -> None:
        results = json.dumps({"o11y": self._host.behaviour()}) + "\n"
        code = f"{_REMOVE_RESULTS} && mkdir -p {RESULTS_FOLDER} && cat >{RESULTS}"
        await self._in_workdir(f"write {RESULTS}", code, results.encode())

    async def _in_workdir(self, what: str, code: str, stdin: bytes = b"") -> None:
        assert self._guest
        folder = quote(self.workdir)
        enter = f"[ -d {folder} ] || mkdir -p {folder}; cd {folder} || exit; "
        await self._guest.shell.insist(what, enter + code, stdin=stdin)

    async def close(self, *, passed: bool) -> None:
        """Called under a shield. Stops the sandbox, or keeps it if asked to and not `passed`."""
        was_closed, self._closed = self._closed, True
        if was_closed or not self._launch:
            return
        await asyncio.wait([self._launch])
        if self._launch.cancelled() or self._launch.exception():
            return
        machine = self._launch.result()
        if self._guest:
            await self._guest.shell.close()
        if self._service.keep and not passed:
            with suppress(SandboxError):
                self._kept = await machine.keep()
        if self._kept:
            self._service.kept.add(self._id)
        else:
            await machine.stop()

    def record(self) -> SandboxRecord | None:
        """Called after `close`, even if that raised. `None` if it never started."""
        if not self._guest:
            return None
        diff: list[FileChange] = []
        room = _SAVED_PATCHES
        for path, file in self.diff.items():
            patch = file.patch if room > 0 else None
            room -= len(patch or "")
            diff.append({"path": path, "change": file.change, "patch": patch})
        return {"backend": self.backend.name, "commands": self._commands, "diff": diff, "kept": self._kept}
