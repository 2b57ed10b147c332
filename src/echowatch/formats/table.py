"""Finds the block of numbers in delimited text, whatever stands above, beside or below it."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from echowatch.errors import InputError
from echowatch.formats.cells import MISSING, SPACES, find_separator, number, split, spread
from echowatch.formats.sampling import Values

MAX_HEADER_LINES = 5000
MAX_COLUMNS = 4096
_MAX_FOOTER_LINES = 20
_BESIDE_LINES = 40

_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPOILT_NUMBER = re.compile(r"#[A-Z/]+\S*|[^:=]{0,10}\d[.,]\d[^:=]{0,20}")
_FRACTION = re.compile(r"[.,]\d*(?:[eE][-+]?\d*)?$")
_DIGITS_TO_ZERO = str.maketrans("123456789-", "000000000+")


@dataclass(frozen=True)
class Table:
    """`lines[first:end]` hold numbers in `columns`."""

    lines: list[str]
    separator: str
    columns: list[int]
    first: int
    end: int

    def row(self, index: int) -> list[str]:
        return split(self.lines[index], self.separator)

    def above(self) -> list[list[str]]:
        return [row for index in range(self.first) if any(row := self.row(index))]

    def beside(self) -> list[list[str]]:
        """The notes that some oscilloscopes write to the left of the first rows."""
        if not self.columns[0]:
            return []
        rows = map(self.row, range(self.first, min(self.end, self.first + _BESIDE_LINES)))
        return [row for row in rows if row and row[0]]


def find_table(text: str) -> Table:
    lines = text.split("\n")
    while lines and not lines[-1].strip(' \t,;|"'):
        lines.pop()
    separator = find_separator(lines)
    if not (columns := _number_columns(lines, separator)):
        cause = f"its last line is {lines[-1][:60]!r}" if lines else "the file is blank"
        raise InputError(f"found no columns of numbers: {cause}")
    first = _first_row(lines, separator, columns)
    return Table(lines, separator, columns, first, _end(lines, separator, columns, first))


def _number_columns(lines: list[str], separator: str) -> list[int]:
    rows = [split(line, separator) for line in spread(lines)]
    if any(len(row) > MAX_COLUMNS for row in rows):
        raise InputError(f"it has over {MAX_COLUMNS} columns; each column must be one channel")
    votes: Counter[int] = Counter()
    for row in [row for row in rows if _leads_with_number(row)] or rows[:3]:
        for column, cell in enumerate(row):
            if cell:
                votes[column] += 2 if number(cell) is not None else -1
    return sorted(column for column, vote in votes.items() if vote > 0)


def _leads_with_number(row: list[str]) -> bool:
    return number(next(filter(None, row), "")) is not None


def _cells(row: list[str], columns: Sequence[int]) -> list[str]:
    return [row[column] if column < len(row) else "" for column in columns]


def _is_value(cell: str) -> bool:
    return number(cell) is not None or cell.lower() in MISSING


def _first_row(lines: list[str], separator: str, columns: list[int]) -> int:
    rows: list[list[str]] = []
    for line in islice(lines, MAX_HEADER_LINES):
        row = split(line, separator)
        whole = len(row) > columns[-1] and all(map(_is_value, _cells(row, columns)))
        if whole and _leads_with_number(row):
            break
        rows.append(row)
    else:
        if len(rows) == MAX_HEADER_LINES and not _is_data(rows[-1], columns):
            raise InputError(f"found no row of numbers in the first {MAX_HEADER_LINES} lines")
    # Rows with notes beside them, or with one bad cell, are data too: never a header to skip.
    first = len(rows)
    for index in reversed(range(len(rows))):
        if _is_data(rows[index], columns):
            first = index
        elif any(rows[index]):
            break
    if first == len(lines):
        raise InputError(f"found no whole row of numbers: its last line is {lines[-1][:60]!r}")
    return first


def _is_data(row: list[str], columns: list[int]) -> bool:
    cells = _cells(row, columns)
    numbers = [cell for cell in cells if number(cell) is not None]
    if not numbers or len(numbers) == len(cells):
        return bool(numbers) or bool(re.fullmatch(r"#[A-Z/]+\S*[!?]", cells[0]))
    if all(re.fullmatch(r"[1-9]\d?", cell) for cell in numbers):
        return False  # Keysight names its channels 1, 2, 3 and 4.
    return len(row) > columns[-1] and (_is_value(cells[0]) or _is_spoilt(cells[0]))


def _is_spoilt(cell: str) -> bool:
    return bool(_SPOILT_NUMBER.fullmatch(cell))


def _end(lines: list[str], separator: str, columns: list[int], first: int) -> int:
    """Leave out closing remarks, such as a row of totals."""
    for end in range(len(lines), max(first, len(lines) - _MAX_FOOTER_LINES), -1):
        row = split(lines[end - 1], separator)
        cell = row[columns[0]] if columns[0] < len(row) else "".join(row)
        remark = not _is_value(cell) and not _is_spoilt(cell) and not re.match(r"[-+\d]|#\w", cell)
        if lines[end - 1].strip() and not remark:
            return end
    return len(lines)


def check_last_line(table: Table) -> None:
    """For text with no final line end: is its last number shorter than all those above it?"""
    if table.end < len(table.lines):
        return
    rows = map(table.row, range(max(table.first, table.end - 30), table.end))
    *earlier, last = [_cells(row, table.columns)[-1] for row in rows]
    shapes = set(map(_shape, earlier))
    shorter = (
        len(earlier) > 3
        and "" not in shapes
        and len(shapes) <= 2
        and (
            len(_shape(last)) < min(map(len, shapes))
            and len({shape.lower().partition("e")[0] for shape in shapes}) == 1
        )
    )
    if shorter or (earlier and earlier[-1] and last in ("", "-", "+")):
        raise InputError(f"cut short in line {table.end}: {table.lines[-1][-60:]!r}")


def _shape(cell: str) -> str:
    fraction = _FRACTION.search(cell)
    return fraction[0].translate(_DIGITS_TO_ZERO) if fraction else ""


def read_blocks(table: Table) -> list[Values]:
    """The numbers as rows x columns, with NaN for empty cells. A repeated header starts a block."""
    try:
        return [_read_regular(table)]
    except ValueError:
        return [np.array(block) for block in _read_irregular(table) if block]


def _read_regular(table: Table) -> Values:
    lines, separator = table.lines[table.first : table.end], table.separator
    if separator != "," and _shows_decimal_mark(spread(lines), ","):
        body = "\n".join(lines)
        if "." in body:
            raise ValueError("both decimal marks")
        lines = body.replace(",", ".").split("\n")
    # A field for every cell, numeric or not, makes NumPy refuse a row of another width.
    width = len(table.row(table.first))
    wanted = set(table.columns)
    if width <= table.columns[-1]:
        raise ValueError("a short first row")
    record = np.dtype([(f"f{i}", "f8" if i in wanted else "U0") for i in range(width)])
    delimiter = None if separator == SPACES else separator
    rows = np.loadtxt(lines, record, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
    return rows.view(np.float64).reshape(len(rows), len(wanted))


def _shows_decimal_mark(texts: list[str], mark: str) -> bool:
    pattern = rf"\d+[{mark}]\d+[eE]?"
    cells = (cell for text in texts if mark in text for cell in re.findall(pattern, text))
    return any(not _GROUPED.fullmatch(cell) for cell in cells)


def _read_irregular(table: Table) -> Iterator[list[list[float]]]:
    heading = next((line for line in reversed(table.lines[: table.first]) if line.strip()), None)
    block: list[list[float]] = []
    doubtful_mark = _doubtful_mark(table)
    index = table.first
    while index < table.end:
        row = table.row(index)
        try:
            if any(row):
                block.append(_read_row(table, row, doubtful_mark))
        except InputError as error:
            resumes = None if _leads_with_number(row) else _find_heading(table, heading, index)
            if resumes is None:
                raise InputError(f"line {index + 1}: {error}") from error
            yield block
            block, index = [], resumes
        index += 1
    yield block


def _find_heading(table: Table, heading: str | None, start: int) -> int | None:
    for index in range(start, table.end):
        if table.lines[index] == heading:
            return index
        if _leads_with_number(table.row(index)):
            break
    return None


def _doubtful_mark(table: Table) -> str | None:
    """The mark that is not this file's decimal mark, and so may be grouping thousands."""
    rows = [split(line, table.separator) for line in spread(table.lines[table.first :], 200)]
    cells = [cell for row in rows for cell in _cells(row, table.columns)]
    if not _shows_decimal_mark(cells, ","):
        return ","
    return None if _shows_decimal_mark(cells, ".") else "."


def _read_row(table: Table, row: list[str], doubtful_mark: str | None) -> list[float]:
    width = table.columns[-1] + 1
    if len(row) < width:
        raise InputError(f"cut short, with {len(row)} of {width} cells")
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
