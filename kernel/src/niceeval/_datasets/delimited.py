"""Reads CSV and TSV."""

import csv
import io
import re
from collections.abc import Iterator

from niceeval._datasets.cases import Found
from niceeval._datasets.source import MAX_BYTES, Source
from niceeval._datasets.tables import Row, find_header, first_rows, read_table, share_fitting

_SEPARATOR_LINE = re.compile(r'"?sep=([^\r\n"])"?[,;\t]*(?=[\r\n])', re.I)


def read_delimited(source: Source, usual: str, required: list[str]) -> Found:
    text = source.read_text()
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
    declared = _SEPARATOR_LINE.match(text)
    lines = io.StringIO(text[declared.end() :] if declared else text, newline="")

    def rows(separator: str, padded: bool = False, strict: bool = True) -> Iterator[tuple[int, list[str]]]:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=strict)
        line = 1
        try:
            for cells in reader:
                yield line, cells
                line = reader.line_num + 1
        except csv.Error:
            raise source.error(
                "a quoted cell in this row is never closed, or has text after its closing quote. "
                'Put the whole cell in quotes, and write each quote inside it twice ("").',
                line,
            ) from None

    separators = declared[1] if declared else usual + ",;\t|"
    heads = {each: list(first_rows(rows(each, strict=False))) for each in dict.fromkeys(separators)}
    separator = max(heads, key=lambda separator: _fit(heads[separator], required))
    head = heads[separator]
    later_names = head[find_header(head, required)].filled[1:] if head else []
    padded = bool(later_names) and all(name.startswith(" ") for name in later_names)
    remedy = f"Put quotes around a cell that holds {separator!r} or a line break."
    found = read_table(source, rows(separator, padded), required, remedy)
    return found._replace(decimal_comma_likely=separator == ";")


def _fit(rows: list[Row], required: list[str]) -> tuple[float, ...]:
    """How well a separator explains the first rows. Of equals, the extension's own wins."""
    if not rows:
        return (0,)
    header = find_header(rows, required)
    width, share = rows[header].width, share_fitting(rows, header)
    return (1, share >= 0.5, -header, share, width) if width > 1 else (0,)
