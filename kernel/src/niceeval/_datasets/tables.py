"""Turns the rows of a CSV file or a sheet into cases: finds the header, and checks each row against it."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from niceeval._datasets.cases import Case, Found, folded
from niceeval._datasets.source import Source

MAX_TITLE_ROWS = 20
_NUMBER = re.compile(r"\s*[-+]?\d[\d.,:/ -]*")
_COLUMN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


class Row(NamedTuple):
    line: int
    cells: list[str]
    after_gap: bool

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def width(self) -> int:
        return max((place for place, cell in enumerate(self.cells, 1) if cell.strip()), default=0)


def first_rows(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Row]:
    """Enough rows to tell the header by, without the empty ones."""

    def with_content() -> Iterator[Row]:
        after_gap = False
        for line, cells in rows:
            if has_content := any(map(str.strip, cells)):
                yield Row(line, cells, after_gap)
            after_gap = not has_content

    return islice(with_content(), MAX_TITLE_ROWS + 20)


def share_fitting(rows: list[Row], header: int) -> float:
    """How many of the rows below a header have its number of cells, as a share."""
    width, below = rows[header].width, rows[header + 1 :]
    return sum(row.width <= width <= len(row.cells) for row in below) / len(below) if below else 0.5


def find_header(rows: list[Row], required: list[str]) -> int:
    """The header's index. The first row is it, unless it is clearly a title."""
    candidates = rows[: MAX_TITLE_ROWS + 1]
    for index, row in enumerate(candidates if required else ()):
        if names_all(row.cells, required):
            return index
    if not rows or (_are_names(rows[0]) and not (rows[1:] and rows[1].after_gap and rows[0].width == 1)):
        return 0
    widest_above = 0
    for index, row in enumerate(candidates):
        filled = row.filled
        set_apart = row.after_gap or widest_above == 1
        reads_as_prose = not row.after_gap and any(c[0] == " " for c in filled[1:]) and not _are_names(row)
        wider = len(filled) > widest_above > 0
        lone_column = index == 1 and row.after_gap and _are_names(row) and not _are_names(rows[0])
        if (
            ((wider and set_apart) or (lone_column and len(filled) == widest_above == 1))
            and not reads_as_prose
            and not any(map(_NUMBER.fullmatch, filled))
            and share_fitting(rows, index) > 0.5
        ):
            return index
        widest_above = max(widest_above, 1 if filled[0].startswith("# ") else len(filled))
    return 0


def names_all(cells: Iterable[str], required: list[str]) -> bool:
    return set(map(folded, required)) <= set(map(folded, cells))


def _are_names(row: Row) -> bool:
    return all(_COLUMN_NAME.fullmatch(cell.strip()) for cell in row.filled)


def read_table(
    source: Source, rows: Iterator[tuple[int, list[str]]], required: list[str], remedy: str
) -> Found:
    """`remedy` says what to do about a row that does not fit the header."""
    found = Found([], [], is_table=True)
    head = list(first_rows(rows))
    if not head:
        return found
    index = find_header(head, required)
    header = head[index]
    names = _column_names(source, header)
    width = len(names)
    if len(header.filled) == 1:
        remedy += f" If line {header.line} is a title, delete it."
    below = chain(((row.line, row.cells) for row in head[index + 1 :]), rows)
    # pandas writes its index under an empty name. Any other column with no name must be empty.
    unnamed = [place for place, name in enumerate(names) if not name]
    has_index = unnamed == [0] and all(row.cells[0].strip() for row in head[index + 1 :])
    unnamed = [] if has_index else unnamed
    add_case, add_line, header_cells = found.cases.append, found.lines.append, header.cells

    for line, cells in below:
        if not (cells and cells[0].strip()) and not any(map(str.strip, cells)):
            continue
        if cells == header_cells:
            raise source.error(f"this row repeats the header on line {header.line}. Delete it.", line)
        case = Case(zip(names, cells))  # noqa: B905
        if len(cells) != width or unnamed:
            if len(cells) < width:
                raise source.error(
                    f"the row has {len(cells)} of the {width} cells that the header on line {header.line} "
                    f"names: column {names[len(cells)]!r} is missing. Add the empty cells or delete the "
                    f"row. {remedy}",
                    line,
                )
            for place in chain(unnamed, range(width, len(cells))):
                if cells[place].strip():
                    raise source.error(
                        f"the row has a surplus cell in column {place + 1}, which the header on line "
                        f"{header.line} does not name. {remedy}",
                        line,
                    )
            if unnamed:
                del case[""]
        add_case(case)
        add_line(line)
    if len(found.cases) > 1 and _is_total(list(found.cases[-1].values())):
        raise source.error(
            "this row is a total, not a case. Delete it, or fill in its cells.", found.lines[-1]
        )
    return found


def _is_total(cells: list[str]) -> bool:
    label, *sums = filled = [cell.strip() for cell in cells if cell.strip()]
    is_label = folded(label.rstrip(":")) in ("total", "totals", "grandtotal", "合计")
    return is_label and 1 < len(filled) < len(cells) and all(map(_NUMBER.fullmatch, sums))


def _column_names(source: Source, header: Row) -> list[str]:
    names = [cell.strip().strip("\u200b\ufeff") for cell in header.cells[: header.width]]
    places: dict[str, int] = {}
    for place, name in enumerate(names, 1):
        if name and places.setdefault(name, place) != place:
            raise source.error(
                f"duplicate column {name!r}: columns {places[name]} and {place} of the header. Rename one.",
                header.line,
            )
    return names
