"""`load_cases`: finds the file, picks its reader and applies the model."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, overload

from niceeval._datasets.cases import Cases, Found
from niceeval._datasets.source import Source
from niceeval._model.errors import UsageError

if TYPE_CHECKING:
    from pydantic import BaseModel

Model = TypeVar("Model", bound="BaseModel")


@overload
def load_cases(
    path: str | os.PathLike[str], model: None = None, *, sheet: str | None = None, encoding: str | None = None
) -> Cases[dict[str, Any]]: ...
@overload
def load_cases(
    path: str | os.PathLike[str], model: type[Model], *, sheet: str | None = None, encoding: str | None = None
) -> Cases[Model]: ...
def load_cases(
    path: str | os.PathLike[str],
    model: "type[BaseModel] | None" = None,
    *,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Cases[Any]:
    """Reads a CSV, TSV, JSON, JSON Lines, YAML or xlsx file, also gzipped, as dicts or `model` objects.

    A relative path starts at the calling file. Without a model, a table's cells stay text.
    """
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"load_cases needs a file's path, got {type(path).__name__}.")
    caller = sys._getframe(1).f_globals.get("__file__") or ""
    source = Source(Path(os.path.abspath(Path(caller).parent / os.path.expanduser(path))), encoding)
    schema = None
    if model is not None:
        from niceeval._datasets.validation import Schema

        schema = Schema(model)
    found = _read(source, sheet, schema.required if schema else [])
    if not found.cases:
        raise source.error("holds no cases. Add one; a table needs a header row above it.")
    return Cases(schema.validate(source, found) if schema else found.cases, source.name, found.lines)


def _read(source: Source, sheet: str | None, required: list[str]) -> Found:
    extension = source.path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if extension in ("xlsx", "xlsm"):
        from niceeval._datasets.workbook import read_workbook

        return read_workbook(source, sheet, required)
    if sheet is not None:
        raise source.error("only a workbook has sheets. Leave out sheet=.")
    if extension in ("csv", "tsv", "tab"):
        from niceeval._datasets.delimited import read_delimited

        return read_delimited(source, "," if extension == "csv" else "\t", required)
    if extension in ("json", "jsonl", "ndjson"):
        from niceeval._datasets.json_cases import read_json

        return read_json(source, one_a_line=extension != "json")
    if extension in ("yaml", "yml"):
        from niceeval._datasets.yaml_cases import read_yaml

        return read_yaml(source)
    raise source.error("the name does not tell the format. Use .csv, .tsv, .json, .jsonl, .yaml or .xlsx.")
