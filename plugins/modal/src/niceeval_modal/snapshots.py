"""Setup snapshots. The SDK cannot list images, so a Modal Dict holds their ids."""

import time
from collections.abc import Container
from contextlib import suppress

import modal
from modal.exception import NotFoundError

from niceeval_modal.errors import explained

_DAY = 86400
_KEPT_SECONDS = 30 * _DAY
# A snapshot must not expire under a run that has begun to use it.
_REUSED_SECONDS = _KEPT_SECONDS - 2 * _DAY
_SAVE_SECONDS = 600


class Snapshots:
    def __init__(self, app_name: str) -> None:
        self._index = modal.Dict.from_name(f"{app_name}-setup", create_if_missing=True)

    async def save(self, sandbox: modal.Sandbox, key: str) -> str:
        with explained("save the snapshot", seconds=2 * _SAVE_SECONDS):
            image = await sandbox.snapshot_filesystem.aio(_SAVE_SECONDS, ttl=_KEPT_SECONDS)
            await self._index.put.aio(key, (image.object_id, time.time()))
        return image.object_id

    async def find(self, app: modal.App, key: str) -> str | None:
        with explained("find the snapshot"), suppress(NotFoundError):
            image_id, saved_at = await self._index.get.aio(key, ("", 0))
            if time.time() < saved_at + _REUSED_SECONDS:
                return (await modal.Image.from_id(image_id).build.aio(app)).object_id
        return None

    async def remove(self, in_use: Container[str | None]) -> int:
        with explained("list snapshots"):
            unused = {key: image async for key, (image, _) in self._index.items.aio() if image not in in_use}
        removed = 0
        for key, image_id in unused.items():
            with explained("delete a snapshot"):
                with suppress(NotFoundError):
                    await modal.Image.objects.delete.aio(image_id)
                    removed += 1
                await self._index.pop.aio(key, None)
        return removed
