"""Points at the user's own code: where a call came from, and where an exception was raised."""

import os
import re
import sys
import traceback
from pathlib import Path
from types import CodeType, FrameType

from pydantic import ValidationError

from niceeval._model.errors import NiceEvalError
from niceeval._model.options import describe_invalid
from niceeval._model.records import ErrorKind, ErrorRecord

_KERNEL = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ProjectFiles(dict[str, str | None]):
    """Maps a code object's file name to its path in the project, or `None` for a library's."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        self._callers: dict[tuple[int, int], tuple[str, CodeType]] = {}

    def __missing__(self, filename: str) -> str | None:
        inside = filename.startswith(self._prefix) and not filename.startswith(_KERNEL)
        relative = filename[len(self._prefix) :].replace(os.sep, "/")
        self[filename] = relative if inside and "site-packages/" not in relative else None
        return self[filename]

    def caller(self, default: str, skip: int = 0) -> str:
        """`path:line` of the nearest frame in the project, `skip` or more calls above this one's caller's."""
        frame: FrameType | None = sys._getframe(2 + skip)
        while frame is not None:
            code = frame.f_code
            # Working a line out is slow. Holding the code keeps its id from being reused.
            if known := self._callers.get((id(code), frame.f_lasti)):
                return known[0]
            if path := self[code.co_filename]:
                self._callers[id(code), frame.f_lasti] = f"{path}:{frame.f_lineno}", code
            else:
                frame = frame.f_back
        return default

    def describe(self, error: BaseException, kind: ErrorKind, default: str | None = None) -> ErrorRecord:
        """The error, with the project's frames and none of the kernel's."""
        frames = [
            traceback.FrameSummary(path, line, frame.f_code.co_name, line=_source_line(frame, line))
            for frame, line in traceback.walk_tb(error.__traceback__)
            if (path := self[frame.f_code.co_filename])
        ][-20:]
        source = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else default
        if isinstance(error, SyntaxError) and (path := self[error.filename or ""]):
            return {"kind": kind, "message": f"SyntaxError: {error.msg}", "source": f"{path}:{error.lineno}"}
        record: ErrorRecord = {"kind": kind, "message": error_message(error), "source": source}
        if frames and not isinstance(error, NiceEvalError):
            record["traceback"] = "".join(traceback.format_list(frames))
        return record

    def located(self, error: BaseException, default: str | None = None) -> str:
        """One line for the console: `path:line: message`."""
        record = self.describe(error, "exception", default)
        return f"{record['source']}: {record['message']}" if record["source"] else record["message"]


def _source_line(frame: FrameType, line: int) -> str:
    import linecache

    return linecache.getline(frame.f_code.co_filename, line)


def error_message(error: BaseException) -> str:
    if isinstance(error, NiceEvalError):
        return str(error)
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(error_message, leaves(error)[:5]))
    if isinstance(error, ValidationError):
        return f"ValidationError for {error.title}: {describe_invalid(error)}"
    if isinstance(error, ImportError) and (reason := _why_not_importable(error)):
        return f"ImportError: {reason}"
    return traceback.format_exception_only(error)[-1 - len(getattr(error, "__notes__", ()))].rstrip()


def _why_not_importable(error: ImportError) -> str | None:
    """`from niceeval.x import y` drops the registry's explanation, so ask for it again."""
    name = error.name or ""
    if isinstance(error, ModuleNotFoundError) and name.startswith("niceeval_"):
        plugin = name.removeprefix("niceeval_").replace("_", "-")
        return f"{error}. {install_hint(plugin)}"
    missing = re.match(r"cannot import name '(\w+)'", str(error))
    if missing and name.startswith("niceeval.") and hasattr(sys.modules[name], "__getattr__"):
        try:
            getattr(sys.modules[name], missing[1])
        except AttributeError as explained:
            return str(explained)
    return None


def install_hint(plugin: str) -> str:
    return f'Install niceeval-{plugin}: pip install ".[{plugin}]" in a clone of niceeval.'


def leaves(error: BaseException) -> list[BaseException]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in leaves(inner)]
    return [error]
