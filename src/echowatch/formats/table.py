"""Finds the block of numbers in delimited text, whatever stands above, beside or below it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from echowatch.errors import InputError
from echowatch.formats.cells import MISSING, find_separator, number, split, spread

MAX_HEADER_LINES = 5000
MAX_COLUMNS = 4096
_MAX_FOOTER_LINES = 20
_BESIDE_LINES = 40

# A column of "1,234.5" or "3.2 V" must be refused, not passed over as text. A date is text.
_MISSPELT_NUMBER = re.compile(r"[-+(]?\d[\d,\s]{0,20}[.,]\d{1,30}(?![\d.])")
_SPOILT_NUMBER = re.compile(r"#[A-Z/]+\S*|[^:=]{0,10}\d[.,]\d[^:=]{0,20}")


@dataclass(frozen=True)
class Table:
    """`lines[first:end]` hold numbers in `columns`. A row with under `least_cells` is cut."""

    lines: list[str]
    separator: str
    columns: list[int]
    first: int
    end: int
    least_cells: int

    def row(self, index: int) -> list[str]:
        return split(self.lines[index], self.separator)

    def above(self) -> list[list[str]]:
        return [row for index in range(self.first) if any(row := self.row(index))]

    def beside(self) -> list[list[str]]:
        """The notes that some oscilloscopes write to the left of the first rows."""
        if not self.columns[0]:
            return []
        lines = self.lines[self.first : min(self.end, self.first + _BESIDE_LINES)]
        rows = [split(line, self.separator) for line in lines if line[:1] != self.separator]
        return [row[: self.columns[-1]] for row in rows if row and row[0]]


def find_table(text: str) -> Table:
    lines = text.split("\n")
    while lines and not lines[-1].strip(' \t,;|"'):
        lines.pop()
    separator = find_separator(lines)
    if not (columns := _number_columns(lines, separator)):
        cause = f"its last line is {lines[-1][:60]!r}" if lines else "the file is blank"
        raise InputError(f"found no columns of numbers: {cause}")
    first = _first_row(lines, separator, columns)
    end = _end(lines, separator, columns, first)
    return Table(lines, separator, columns, first, end, least_cells=columns[-1] + 1)


def _number_columns(lines: list[str], separator: str) -> list[int]:
    rows = [split(line, separator) for line in spread(lines)]
    if any(len(row) > MAX_COLUMNS for row in rows):
        raise InputError(f"it has over {MAX_COLUMNS} columns; each column must be one channel")
    votes: Counter[int] = Counter()
    for row in [row for row in rows if leads_with_number(row)] or rows[:3]:
        for column, cell in enumerate(row):
            if cell:
                numeric = number(cell) is not None or _MISSPELT_NUMBER.match(cell)
                votes[column] += 2 if numeric else -1
    return sorted(column for column, vote in votes.items() if vote > 0)


def leads_with_number(row: list[str]) -> bool:
    return number(next(filter(None, row), "")) is not None


def cells_in(row: list[str], columns: Sequence[int]) -> list[str]:
    return [row[column] if column < len(row) else "" for column in columns]


def is_value(cell: str) -> bool:
    return number(cell) is not None or cell.lower() in MISSING


def _first_row(lines: list[str], separator: str, columns: list[int]) -> int:
    rows: list[list[str]] = []
    for line in islice(lines, MAX_HEADER_LINES):
        row = split(line, separator)
        whole = len(row) > columns[-1] and all(map(is_value, cells_in(row, columns)))
        if whole and leads_with_number(row):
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
    cells = cells_in(row, columns)
    numbers = [cell for cell in cells if number(cell) is not None]
    if not numbers or len(numbers) == len(cells):
        return bool(numbers) or bool(re.fullmatch(r"#[A-Z/]+\S*[!?]", cells[0]))
    if all(re.fullmatch(r"[1-9]\d?", cell) for cell in numbers):
        return False  # Keysight names its channels 1, 2, 3 and 4.
    return len(row) > columns[-1] and (is_value(cells[0]) or _is_spoilt(cells[0]))


def _is_spoilt(cell: str) -> bool:
    return bool(_SPOILT_NUMBER.fullmatch(cell))


def _end(lines: list[str], separator: str, columns: list[int], first: int) -> int:
    """Leave out closing remarks, such as a row of totals."""
    for end in range(len(lines), max(first, len(lines) - _MAX_FOOTER_LINES), -1):
        row = split(lines[end - 1], separator)
        cell = row[columns[0]] if columns[0] < len(row) else "".join(row)
        remark = not is_value(cell) and not _is_spoilt(cell) and not re.match(r"[-+\d]|#\w", cell)
        if lines[end - 1].strip() and not remark:
            return end
    return len(lines)
