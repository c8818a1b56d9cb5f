"""Gives `niceeval` an extra per plugin: a path when built from a clone, a pinned name in a release."""

import os
from pathlib import Path
from typing import Any

from hatchling.metadata.plugin.interface import MetadataHookInterface


class PluginExtras(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        folders = sorted(path.parent for path in Path(self.root).glob("plugins/*/pyproject.toml"))
        release = bool(os.environ.get("NICEEVAL_RELEASE"))
        extras = {
            folder.name: [
                f"niceeval-{folder.name}=={metadata['version']}"
                if release
                else f"niceeval-{folder.name} @ {folder.as_uri()}"
            ]
            for folder in folders
        }
        metadata["optional-dependencies"] = {**extras, "all": [extra[0] for extra in extras.values()]}
