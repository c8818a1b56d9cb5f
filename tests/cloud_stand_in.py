"""What the E2B and Modal stand-ins share: sandboxes that really run commands, and faults to inject.

A sandbox is busybox in a root folder and in mount, pid, network, IPC and UTS namespaces of its own.
It sees none of this machine's files or processes, and it never has a network. It needs root.
"""

import asyncio
import itertools
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from anyio.from_thread import start_blocking_portal

USERS = {"root": (0, "/root"), "user": (1000, "/home/user"), "nobody": (65534, "/nonexistent")}
PAGE = 2
_NAMESPACES = {"mount": "mnt", "pid": "pid_for_children", "net": "net", "ipc": "ipc", "uts": "uts"}
# Process 1 collects orphans, and ends everything when its stdin closes, as it does if pytest dies.
_BOOT = """
mount --bind "$0" "$0"; cd "$0"; mount -t proc proc proc
for device in null zero urandom; do touch dev/$device; mount --bind /dev/$device dev/$device; done
pivot_root . mnt
exec /bin/sh -ec 'cd /; umount -l /mnt; echo ready; exec 3<&0; read -r line <&3 & wait $!'
"""
_PIPES = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)


class Refused(Exception):
    """Its argument is "quota", "busy" or "image". Each stand-in words it in its own protocol."""


class Box:
    def __init__(self, name, root, labels, lifetime, network, request):
        self.id, self.root, self.labels = name, root, labels
        self.lifetime, self.network, self.request = lifetime, network, request
        self.running = False

    async def boot(self):
        flags = [f"--{kind}" for kind in _NAMESPACES]
        self._init = await asyncio.create_subprocess_exec(
            *["unshare", *flags, "--kill-child", "sh", "-ec", _BOOT, self.root],
            env={"PATH": "/usr/bin:/usr/sbin:/bin:/sbin"},
            start_new_session=True,
            **_PIPES,
        )
        assert await self._init.stdout.readline() == b"ready\n", await self._init.stderr.read()
        # Held open, since a process id may come to mean another process.
        self._namespaces = {
            kind: os.open(f"/proc/{self._init.pid}/ns/{name}", os.O_RDONLY)
            for kind, name in _NAMESPACES.items()
        }
        self._children = []
        self.running = True
        self._expiry = None
        self.end_in(self.lifetime)

    def end_in(self, seconds):
        if self._expiry:
            self._expiry.cancel()
        self.lifetime = seconds
        self._expiry = asyncio.get_running_loop().call_later(seconds, self.stop)

    def stop(self):
        self.running = False
        self._init.stdin.close()

    async def spawn(self, argv, user="root"):
        uid, home = USERS[user]
        enter = [f"--{kind}=/proc/{os.getpid()}/fd/{fd}" for kind, fd in self._namespaces.items()]
        process = await asyncio.create_subprocess_exec(
            *[shutil.which("nsenter"), *enter, f"--setuid={uid}", f"--setgid={uid}", "--", *argv],
            env={"PATH": "/bin", "HOME": home},
            start_new_session=True,
            limit=2**20,
            **_PIPES,
        )
        self._children.append(process)
        return process

    async def discard(self):
        self.stop()
        for process in [*self._children, self._init]:
            process.stdin.close()
            await process.wait()
        for fd in self._namespaces.values():
            os.close(fd)


class Cloud:
    """A subclass has `serving()`, an async context manager, and `env`, which points its SDK here."""

    def __init__(self, folder):
        self._folder, self._numbers = folder, itertools.count(1)
        self.base = _busybox_root(folder / "base")
        self.boxes, self.snapshots = {}, {}
        self._counting = asyncio.Lock()
        self.reset()

    def reset(self):
        self.quota = 100
        self.lose_answers = 0
        """How many creates make their sandbox and are then refused. Their retries make another."""
        self.hold = lambda box: False
        """Whether to withhold the answer that this sandbox was made."""
        self.held = threading.Event()
        self.create_keys = []
        self.build = 1
        """Raising it is rebuilding the base image."""
        self.snapshots.clear()
        boxes, self.boxes = self.boxes, {}
        for box in boxes.values():
            self.call(box.discard)

    @classmethod
    @contextmanager
    def started(cls, folder):
        if os.geteuid() or not shutil.which("busybox"):
            pytest.skip("the stand-in clouds need root and busybox-static")
        cloud = cls(folder)
        with start_blocking_portal() as loop, loop.wrap_async_context_manager(cloud.serving()):
            cloud.call = loop.call
            try:
                yield cloud
            finally:
                cloud.reset()
        shutil.rmtree(folder)

    def running(self, labels=None):
        wanted = (labels or {}).items()
        return [box for box in list(self.boxes.values()) if box.running and wanted <= box.labels.items()]

    def new_id(self, prefix):
        return f"{prefix}-{next(self._numbers):026}"

    def copy(self, root):
        target = self._folder / self.new_id("root")
        subprocess.run(["cp", "-a", root, target], check=True)
        return target

    async def boot(self, labels, image=None, lifetime=600, network=True, request=None):
        box = Box(self.new_id("sb"), self.copy(image or self.base), labels, lifetime, network, request)
        await box.boot()
        self.boxes[box.id] = box
        return box

    async def create(self, key, labels, image, **options):
        self.create_keys.append(key)
        if not image:
            raise Refused("image")
        async with self._counting:
            if len(self.running()) >= self.quota:
                raise Refused("quota")
            # A client that hangs up does not stop a cloud from making the sandbox.
            box = await asyncio.shield(self.boot(labels, image, **options))
        if self.lose_answers and self.create_keys.count(key) == 1:
            self.lose_answers -= 1
            raise Refused("busy")
        while self.hold(box):
            self.held.set()
            await asyncio.sleep(0.02)
        return box


def page_of(items, token):
    """A page, and the token of the next."""
    start = int(token or 0)
    return items[start : start + PAGE], str(start + PAGE) if len(items) > start + PAGE else ""


def _busybox_root(root: Path):
    for name in ("bin", "dev", "etc", "home/user", "mnt", "proc", "root", "tmp"):
        (root / name).mkdir(parents=True)
    (root / "tmp").chmod(0o1777)
    os.chown(root / "home/user", 1000, 1000)
    busybox = shutil.copy(shutil.which("busybox"), root / "bin")
    for tool in set(subprocess.check_output([busybox, "--list"], text=True).split()) - {"busybox"}:
        (root / "bin" / tool).symlink_to("busybox")
    users = USERS.items()
    (root / "etc/passwd").write_text("".join(f"{n}:x:{i}:{i}::{home}:/bin/sh\n" for n, (i, home) in users))
    (root / "etc/group").write_text("".join(f"{name}:x:{uid}:\n" for name, (uid, _) in users))
    return root
