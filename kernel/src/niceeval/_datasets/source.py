"""A dataset file's bytes and text, and errors that point into it."""

import gzip
import io
import re
import zlib
from pathlib import Path

from niceeval._model.errors import UsageError

MAX_BYTES = 512 * 2**20
MAX_DEPTH = 100
TOO_DEEP = f"the data is nested more than {MAX_DEPTH} levels deep. Flatten it."
TOO_LARGE = f"the data is over {MAX_BYTES >> 20} MiB once unpacked. Split the file."
_NAME_THE_ENCODING = 'Save it as UTF-8, or name its encoding: load_cases(..., encoding="gb18030").'


class Source:
    def __init__(self, path: Path, encoding: str | None) -> None:
        self.path, self.encoding = path, encoding
        here = Path.cwd()
        self.name = str(path.relative_to(here) if path.is_relative_to(here) else path)

    def error(self, message: str, line: int | None = None) -> UsageError:
        return UsageError(f"{self.name}{f':{line}' if line else ''}: {message}")

    def read_bytes(self) -> bytes:
        try:
            with self.path.open("rb") as file:
                packed = file.peek(2).startswith(b"\x1f\x8b")
                stream = gzip.GzipFile(fileobj=file) if packed else file
                data = io.BytesIO()
                while data.tell() <= MAX_BYTES and (chunk := stream.read(2**20)):
                    data.write(chunk)
        except FileNotFoundError:
            raise self.error(
                "no such file. A relative path starts at the file that calls load_cases."
            ) from None
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self.error(f"the gzip data is damaged ({error}). Pack or download it again.") from None
        except OSError as error:
            raise self.error(f"cannot be read: {error.strerror}.") from None
        if data.tell() > MAX_BYTES:
            raise self.error(TOO_LARGE)
        return data.getvalue()

    def read_text(self) -> str:
        data = self.read_bytes()
        if data.startswith(b"PK\x03\x04"):
            raise self.error("this is a zip file or a workbook, not text. Unpack it, or name it .xlsx.")
        if data.startswith(b"version https://git-lfs"):
            raise self.error("this is a Git LFS pointer, not the data. Run `git lfs pull`.")
        try:
            text = data.decode(self.encoding) if self.encoding else self._detected(data)
        except (LookupError, UnicodeError) as error:
            raise self.error(f"cannot be read as {self.encoding}: {error}. {_NAME_THE_ENCODING}") from None
        if "\0" in text[:4]:
            raise self.error(f"this is binary, or UTF-16 with no byte-order mark. {_NAME_THE_ENCODING}")
        return text.lstrip("\ufeff")

    def _detected(self, data: bytes) -> str:
        from charset_normalizer import from_bytes

        # Left to choose among all code pages, it misreads short files, even valid UTF-8 ones.
        readings = from_bytes(
            data,
            cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"],
            threshold=float("inf"),
            preemptive_behaviour=False,
        )
        best = min(readings, key=lambda reading: reading.encoding == "cp1252", default=None)
        if best is None or (best.encoding == "cp1252" and _NOT_WESTERN.search(data)):
            raise self.error(f"the text is not UTF-8, UTF-16 or Windows-1252. {_NAME_THE_ENCODING}")
        return str(best)


_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]|[\xe2-\xef][\x80-\x9f][\x80-\xbf]")
