"""Delimited text as rows of cells, for waveforms and logs alike."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from echowatch.errors import InputError
from echowatch.formats.traces import check_size

MAX_TEXT_BYTES = 1 << 30
_PART_BYTES = 1 << 13
SPACES = " "
MISSING = frozenset({"", "-", "--", "---", "na", "n/a", "#n/a", "nan", "null", "none"})

_QUOTED = re.compile(r'"[^"]*"')
_WITH_COMMA = r"[-+]?\d+,\d+(?:[eE][-+]?\d+)?"
_SPACED_DECIMAL_COMMAS = re.compile(rf"{_WITH_COMMA}(?: +{_WITH_COMMA})+")
_ONE_DECIMAL_COMMA = re.compile(_WITH_COMMA)
_SPELLINGS = str.maketrans({"\N{MINUS SIGN}": "-", "\N{INFINITY}": "inf", ",": ".", "_": "?"})
_FRACTION = re.compile(r"[.,]\d*(?:[eE][-+]?\d*)?$")
_DIGITS_TO_ZERO = str.maketrans("123456789-", "000000000+")
_DIGIT = re.compile(r"\d|\N{INFINITY}")


def read_text(path: Path, limit_chars: int = -1) -> str:
    check_size(path.stat().st_size, MAX_TEXT_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(limit_chars)
    if "\0" in text:
        raise InputError("it holds NUL bytes, so it is unfinished, binary or UTF-16; use UTF-8")
    return text


def read_excerpt(path: Path) -> str:
    """Whole lines from the start, the middle and the end of a file too long to split quickly."""
    with path.open("rb") as file:
        size_bytes, parts = file.seek(0, 2), []
        check_size(size_bytes, MAX_TEXT_BYTES)
        for offset in (0, size_bytes // 2, size_bytes - _PART_BYTES):
            file.seek(offset)
            parts.append(file.read(_PART_BYTES).splitlines(keepends=True))
    lines = parts[0][:-1] + parts[1][1:-1] + parts[2][1:]
    return io.TextIOWrapper(io.BytesIO(b"".join(lines)), "utf-8-sig", "replace").read()


def spread(lines: Sequence[str], count: int = 8) -> list[str]:
    """A few lines from the end back towards the start, where a header is least likely."""
    stride = max(1, len(lines) // count)
    return [line for line in lines[::-stride][:count] if line.strip()]


def find_separator(lines: Sequence[str]) -> str:
    sample = [_QUOTED.sub("0", line).strip(" ") for line in spread(lines)]
    sample = [line for line in sample if _DIGIT.search(line)] or sample
    for separator in "\t;|,":
        if 2 * sum(separator in line for line in sample) > len(sample):
            break
    else:
        return SPACES if any(" " in line and line[-1].isdigit() for line in sample[:2]) else ";"
    if separator == "," and _SPACED_DECIMAL_COMMAS.fullmatch(sample[0]):
        return SPACES
    if separator == "," and _is_one_column(lines, sample):
        return ";"
    return separator


def _is_one_column(lines: Sequence[str], sample: list[str]) -> bool:
    """Whether 0,25 is one number: a zero follows a comma, or the heading has no comma."""
    if not all(_ONE_DECIMAL_COMMA.fullmatch(line) for line in sample[:-1] or sample):
        return False
    headings = [line for line in lines[:50] if line.strip()[:1].isalpha()]
    if headings:
        return "," not in headings[-1] and not _DIGIT.search(headings[-1].split()[-1][:1])
    return any(re.search(r",0\d", line) for line in lines[:500])


def split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        cells = line.split(None if separator == SPACES else separator)
    else:
        try:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"cannot split the line {line[:40]!r}: {error}") from error
    return list(map(str.strip, cells))


def number(cell: str) -> float | None:
    """The cell's value, with either decimal mark, or None if it is not a number."""
    if not cell.isascii() or "," in cell or "_" in cell:
        cell = unicodedata.normalize("NFKC", cell).translate(_SPELLINGS)
    try:
        return float(cell)
    except ValueError:
        return None


def looks_cut(column: Sequence[str]) -> bool:
    """Whether the last number is missing, or shorter than all those above it."""
    *earlier, last = column
    if earlier and earlier[-1] and last in ("", "-", "+"):
        return True
    shapes = set(map(_shape, earlier))
    decimals = {shape.lower().partition("e")[0] for shape in shapes}
    regular = len(earlier) > 3 and len(shapes) <= 2 and len(decimals) == 1
    return regular and len(_shape(last)) < min(map(len, shapes))


def _shape(cell: str) -> str:
    fraction = _FRACTION.search(cell)
    return fraction[0].translate(_DIGITS_TO_ZERO) if fraction else ""
