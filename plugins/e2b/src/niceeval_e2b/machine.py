"""One running E2B sandbox."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from niceeval.sandbox import Machine, Sink
from niceeval_e2b.errors import explained

if TYPE_CHECKING:
    from e2b import AsyncSandbox

SNAPSHOT_PREFIX = "niceeval-setup-"
# The most that every plan allows.
_KEPT_SECONDS = 3600
_SNAPSHOT_SECONDS = 600
# To the SDK, whose own limit is 60 s. The kernel keeps the deadlines.
_NO_LIMIT = 0
# `head` ends the input, which saves a request to close it. The shell's own "Killed" is dropped.
_WITH_INPUT = 'exec 3>&2 2>/dev/null; head -c "$0" | (exec "$@" 2>&3 3>&-)'


class E2BMachine(Machine):
    # The SDK decodes output as UTF-8, and replaces what is not.
    byte_safe: ClassVar[bool] = False

    def __init__(self, sandbox: "AsyncSandbox", user: str | None) -> None:
        self._sandbox, self._user = sandbox, user

    async def exec(
        self, argv: Sequence[str], *, stdin: bytes, stdout: Sink, stderr: Sink, user: str | None
    ) -> None:
        from e2b import CommandExitException

        words = ["/bin/sh", "-c", _WITH_INPUT, str(len(stdin)), *argv]
        with explained("run a command"):
            command = await self._sandbox.commands.run(
                words[-1],
                shell=words[:-1],
                background=True,
                user=user,
                # The default is the user's home, which may not exist.
                cwd="/",
                stdin=True,
                on_stdout=lambda text: stdout(text.encode()),
                on_stderr=lambda text: stderr(text.encode()),
                retain_output=False,
                timeout=_NO_LIMIT,
            )
            try:
                if stdin:
                    await command.send_stdin(stdin)
                with suppress(CommandExitException):
                    await command.wait()
            finally:
                await command.disconnect()

    async def put(self, path: str, data: bytes) -> None:
        # It is the user's, so that the user can remove it from /tmp.
        with explained("upload a file"):
            await self._sandbox.files.write(
                path, data, user=self._user, use_octet_stream=True, request_timeout=_NO_LIMIT
            )

    async def get(self, path: str) -> bytes:
        with explained("download a file"):
            return bytes(
                await self._sandbox.files.read(path, "bytes", user="root", request_timeout=_NO_LIMIT)
            )

    async def snapshot(self, key: str) -> str:
        # Not the memory, which may still hold the secrets that setup was given.
        with explained("save the snapshot"):
            saved = await self._sandbox.create_snapshot(
                name=SNAPSHOT_PREFIX + key, mode="filesystem", request_timeout=_SNAPSHOT_SECONDS
            )
        return saved.snapshot_id

    async def keep(self) -> str:
        with explained("keep the sandbox"):
            await self._sandbox.set_timeout(_KEPT_SECONDS)
        return f"e2b sandbox connect {self._sandbox.sandbox_id}"

    async def stop(self) -> None:
        with explained("stop the sandbox"):
            await self._sandbox.kill()
