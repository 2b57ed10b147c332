"""Reads a table's numbers: with NumPy if every row is regular, and otherwise cell by cell."""

import math
import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from echowatch.errors import InputError
from echowatch.formats.cells import MISSING, SPACES, looks_cut, number, split, spread
from echowatch.formats.sampling import Values
from echowatch.formats.table import Table, cells_in, leads_with_number

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


@dataclass(frozen=True)
class Block:
    """Rows x columns, with NaN for empty cells. `header` is a repeated one's text."""

    values: Values
    header: str = ""


def check_last_line(table: Table) -> None:
    """For text with no final line end."""
    rows = map(table.row, range(max(table.first, table.end - 30), table.end))
    cells = [cells_in(row, table.columns)[-1] for row in rows]
    if table.end == len(table.lines) and looks_cut(cells):
        raise InputError(f"cut short in line {table.end}: {table.lines[-1][-60:]!r}")


def read_blocks(table: Table) -> list[Block]:
    """A repeated header starts a block."""
    try:
        return [Block(_read_regular(table))]
    except ValueError:
        return [block for block in _read_irregular(table) if block.values.size]


def _read_regular(table: Table) -> Values:
    lines, separator = table.lines[table.first : table.end], table.separator
    if separator != "," and _shows_decimal_mark(spread(lines), ","):
        body = "\n".join(lines)
        if "." in body:
            raise ValueError("both decimal marks")
        lines = body.replace(",", ".").split("\n")
    return _load(table, lines)


def read_in_place(excerpt: Table, path: Path) -> Values:
    """A long file's numbers, given its layout. Raises ValueError unless every row is regular."""
    return _load(excerpt, path, skiprows=excerpt.first, encoding="utf-8-sig")


def _load(table: Table, source: list[str] | Path, **options: Any) -> Values:
    # A field for every cell, numeric or not, makes NumPy refuse a row of another width.
    width = len(table.row(table.first))
    wanted = set(table.columns)
    if width <= table.columns[-1]:
        raise ValueError("a short first row")
    record = np.dtype([(f"f{i}", "f8" if i in wanted else "U0") for i in range(width)])
    delimiter = None if table.separator == SPACES else table.separator
    rows = np.loadtxt(source, record, None, delimiter, quotechar='"', ndmin=1, **options)
    return rows.view(np.float64).reshape(len(rows), len(wanted))


def _shows_decimal_mark(texts: list[str], mark: str) -> bool:
    pattern = rf"(?<!\d)\d+[{mark}]\d+[eE]?"
    cells = (cell for text in texts if mark in text for cell in re.findall(pattern, text))
    return any(not _GROUPED.fullmatch(cell) for cell in cells)


def _read_irregular(table: Table) -> Iterator[Block]:
    doubtful_mark, header = _doubtful_mark(table), range(table.first, table.first)
    for following in [*_repeated_headers(table), range(table.end, table.end)]:
        values = array("d")
        for index in range(header.stop, following.start):
            try:
                if any(row := table.row(index)):
                    values.extend(_read_row(table, row, doubtful_mark))
            except InputError as error:
                raise InputError(f"line {index + 1}: {error}") from error
        text = "\n".join(table.lines[header.start : header.stop])
        yield Block(np.reshape(values, (-1, len(table.columns))), text)
        header = following


def _repeated_headers(table: Table) -> Iterator[range]:
    """A header's notes, such as `Samples 100`, may hold numbers in the very columns of the data."""
    heading = next((line for line in reversed(table.lines[: table.first]) if line.strip()), None)
    notes_stand_out, floor = leads_with_number(table.row(table.first)), table.first
    for index in range(table.first, table.end):
        if table.lines[index] == heading:
            start = index
            while notes_stand_out and start > floor and not leads_with_number(table.row(start - 1)):
                start -= 1
            yield range(start, floor := index + 1)


def _doubtful_mark(table: Table) -> str | None:
    """The mark that is not this file's decimal mark, and so may be grouping thousands."""
    rows = [split(line, table.separator) for line in spread(table.lines[table.first :], 200)]
    cells = [cell for row in rows for cell in cells_in(row, table.columns)]
    if not _shows_decimal_mark(cells, ","):
        return ","
    return None if _shows_decimal_mark(cells, ".") else "."


def _read_row(table: Table, row: list[str], doubtful_mark: str | None) -> list[float]:
    width = table.columns[-1] + 1
    if len(row) < table.least_cells:
        raise InputError(f"cut short, with {len(row)} of {table.least_cells} cells")
    row = row + [""] * (width - len(row))
    if len(row) > width and number(row[width]) is not None:
        raise InputError(f"{row[width]!r} is one number more than the other rows have")
    values = []
    for column in table.columns:
        cell = row[column]
        value = number(cell)
        if value is None and cell.lower() not in MISSING:
            raise InputError(f"{cell[:40]!r} in column {column + 1} is not a number")
        if doubtful_mark and doubtful_mark in cell and _GROUPED.fullmatch(cell):
            raise InputError(f"{cell!r} may be a decimal or thousands; save it without grouping")
        values.append(math.nan if value is None else value)
    return values
