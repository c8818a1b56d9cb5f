"""Loads a project's own files from source. Cached bytecode can be stale after a quick edit."""

import importlib.machinery
import importlib.util
import os
import sys
from pathlib import Path
from types import CodeType, ModuleType

from niceeval._running import asserts

FOLDERS = ("evals", "adapters", "experiments")


class SourceLoader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.texts: dict[str, str] = {}
        """Each file that was loaded from under evals/, by its path in the project."""
        self._evals = os.path.join(root, "evals", "")

    def install(self) -> None:
        """Puts only the root on the path: adding each folder would import the wrong `helper.py`."""
        owner, folders = self, tuple(os.path.join(self.root, name, "") for name in FOLDERS)

        class Fresh(importlib.machinery.SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                owner.execute(module, self.path)

        finder = importlib.machinery.FileFinder.path_hook(
            (importlib.machinery.ExtensionFileLoader, importlib.machinery.EXTENSION_SUFFIXES),
            (Fresh, importlib.machinery.SOURCE_SUFFIXES),
        )

        def hook(path: str) -> "importlib.abc.PathEntryFinder":
            if not os.path.join(path, "").startswith(folders):
                raise ImportError
            return finder(path)

        sys.path_hooks.insert(0, hook)
        sys.path.insert(0, str(self.root))

    def load(self, relative: str, name: str) -> ModuleType:
        path = os.path.join(self.root, *relative.split("/"))
        if getattr(sys.modules.get(name), "__file__", None) == path:
            return sys.modules[name]
        module = sys.modules[name] = ModuleType(name)
        module.__file__, module.__package__ = path, name.rpartition(".")[0]
        try:
            self.execute(module, path)
        except BaseException:
            sys.modules.pop(name, None)
            raise
        return module

    def execute(self, module: ModuleType, path: str) -> None:
        with open(path, "rb") as file:
            source = file.read()
        exec(self._compile(module, path, source), module.__dict__)

    def _compile(self, module: ModuleType, path: str, source: bytes) -> CodeType:
        if path.startswith(self._evals):
            relative = "evals/" + path[len(self._evals) :].replace(os.sep, "/")
            self.texts[relative] = importlib.util.decode_source(source)
            if b"assert" in source:
                import ast

                module.__dict__.update(asserts.HELPERS)
                return compile(
                    asserts.rewrite(ast.parse(source, path)), path, "exec", dont_inherit=True, optimize=0
                )
        return compile(source, path, "exec", dont_inherit=True, optimize=0)

    def files(self, folder: str, suffix: str) -> list[str]:
        """Paths under a folder, without the suffix, in order. Hidden files and folders are passed over."""
        base = os.path.join(self.root, folder)
        found = []
        for parent, folders, names in os.walk(base, followlinks=True):
            # A link back to a folder above would find every file again and again.
            here = Path(parent).resolve()
            folders[:] = [name for name in folders if not here.is_relative_to((here / name).resolve())]
            folders[:] = [
                name for name in folders if not name.startswith((".", "__pycache__", "node_modules"))
            ]
            prefix = os.path.join(parent, "")[len(base) + 1 :].replace(os.sep, "/")
            found += [
                prefix + n[: -len(suffix)] for n in names if n.endswith(suffix) and not n.startswith(".")
            ]
        return sorted(found)
