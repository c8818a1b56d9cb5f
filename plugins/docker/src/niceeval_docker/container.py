"""One running container."""

import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence

from niceeval.sandbox import Machine, SandboxError, Sink
from niceeval_docker.channel import Channel, Stream
from niceeval_docker.engine import Engine

SNAPSHOTS = "niceeval-setup"
_KEPT_SECONDS = 86400


def first_process(seconds: float) -> str:
    """Waits on the runner's connection, so that the container ends when the runner does.

    Nothing inside can kill process 1, and its `wait` collects orphans. The timer is for a
    remote engine that never learns that the connection is dead.
    """
    return f"""
exec 3<&0 >/dev/null 2>&1
trap exit USR2
sleep {seconds:.0f} && kill -USR2 1 &
while :; do
    {{ read -r order <&3 && exit 3; exit 0; }} &
    wait $!
    case $? in
    0) exit ;;
    3) trap - USR2; sleep {_KEPT_SECONDS}; exit ;;
    esac
done
"""


class Container(Machine):
    def __init__(
        self, engine: Engine, container_id: str, lifeline: Stream, labels: Mapping[str, str], workdir: str
    ) -> None:
        self._engine, self._id, self._lifeline = engine, container_id, lifeline
        self._labels, self._workdir = labels, workdir
        self._idle: defaultdict[str | None, list[Channel]] = defaultdict(list)

    async def exec(
        self, argv: Sequence[str], *, stdin: bytes, stdout: Sink, stderr: Sink, user: str | None
    ) -> None:
        idle = self._idle[user]
        while True:
            reused = bool(idle)
            channel = idle.pop() if reused else await self._open_channel(user)
            try:
                started = await channel.run(argv, stdin, stdout, stderr)
            except BaseException:
                channel.close()
                raise
            if channel.alive:
                idle.append(channel)
            if started:
                return
            if not reused:
                reason = channel.first_words.decode(errors="replace").strip()
                raise SandboxError(f"Docker could not start `sh` as {user or 'the default user'}. {reason}")

    async def _open_channel(self, user: str | None) -> Channel:
        api = self._engine.api

        def connect() -> Stream:
            created = api.exec_create(self._id, ["sh"], stdin=True, user=user or "", workdir="/")
            return Stream(api.exec_start(created, socket=True))

        return Channel(await self._engine.call("run a command in the container", connect))

    async def snapshot(self, key: str) -> str:
        # A container that someone starts from the image by hand must not look like one of ours.
        config = {"Labels": dict.fromkeys(self._labels, "")}
        saved = await self._engine.call(
            "save the snapshot", lambda: self._engine.api.commit(self._id, SNAPSHOTS, key, conf=config)
        )
        return str(saved["Id"])

    async def keep(self) -> str:
        await self._engine.call("keep the container", lambda: self._lifeline.socket.sendall(b"keep\n"))
        self._disconnect()
        return f"docker exec -it -w {shlex.quote(self._workdir)} {self._id[:12]} sh"

    async def stop(self) -> None:
        # Hanging up ends its processes at once. Deleting its files is slow, and no attempt need wait.
        self._disconnect()
        self._engine.remove_soon(self._id)

    def _disconnect(self) -> None:
        self._lifeline.close()
        for channels in self._idle.values():
            while channels:
                channels.pop().close()
