"""A store that appends everything to one JSON Lines file."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from niceeval.records import AttemptRow, RecordError, SavedAttempt, Where


class LinesStore:
    name = "lines"

    def create(self, folder: Path) -> "Lines":
        (folder / "record.jsonl").touch()
        return self.open(folder)

    def open(self, folder: Path) -> "Lines":
        return Lines(folder / "record.jsonl")


class Lines:
    """Both the writer and the reader."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def add(self, attempts: Sequence[SavedAttempt]) -> None:
        self._append([{"row": attempt.row, "body": attempt.body.decode()} for attempt in attempts])

    def add_document(self, key: str, body: bytes) -> None:
        self._append([{"key": key, "body": body.decode()}])

    def attempts(self, where: Where) -> Iterator[SavedAttempt]:
        for entry in self._entries("row"):
            if where.holds(row := AttemptRow(*entry["row"])):
                yield SavedAttempt(row, entry["body"].encode())

    def rows(self, where: Where) -> Iterator[AttemptRow]:
        return (attempt.row for attempt in self.attempts(where))

    def documents(self, key: str) -> list[bytes]:
        return [entry["body"].encode() for entry in self._entries("key") if entry["key"] == key]

    def document_keys(self) -> list[str]:
        return list({entry["key"] for entry in self._entries("key")})

    def close(self) -> None:
        pass

    def _append(self, entries: list[dict[str, Any]]) -> None:
        with self._path.open("a") as file:
            file.writelines(json.dumps(entry) + "\n" for entry in entries)

    def _entries(self, having: str) -> Iterator[dict[str, Any]]:
        try:
            with self._path.open() as file:
                # A killed run may leave half a line at the end.
                entries = (json.loads(line) for line in file if line.endswith("\n"))
                yield from (entry for entry in entries if having in entry)
        except (OSError, ValueError) as error:
            raise RecordError(f"{self._path} is missing or damaged: {error}") from None
