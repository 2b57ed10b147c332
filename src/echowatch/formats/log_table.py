"""Reads the rows of a temperature log."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from echowatch.errors import InputError
from echowatch.formats.cells import MISSING, find_separator, looks_cut, number, read_text
from echowatch.formats.dates import DateError, parse_times
from echowatch.formats.options import ReadOptions

_MAX_HEADER_LINES = 200
_COLDEST_C, _HOTTEST_C = -273.15, 2000
_TO_CELSIUS = {"c": (0, 1), "f": (32, 5 / 9), "k": (273.15, 1)}

# Headings are matched as lower-case words with single spaces between them.
_FILE = re.compile(r"((data|source|waveform) )?(file|filename|path)( (name|path))?|name")
_TIME = re.compile(r"\b(date|time|datetime|timestamp|utc|epoch|datum|zeit)\b")
_TEMPERATURE = re.compile(r"\btemp(?!s\b)|\b(deg ?[cf]|celsius|fahrenheit)\b|^t [cfk]$")
_SCALE = re.compile(r"\b(?:deg(?:rees?)? ?|temp|temperature)?(c|f|k|celsius|fahrenheit|kelvin)\b")
_UNIT_IN_CELL = re.compile(r"(.*?\d) ?(?:\W|deg ?|\u00ba)?([CFK])")
_SUMMARY = re.compile(r"(grand )?total|sum|mean|average|min(imum)?|max(imum)?|end.*")


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    file: str
    time: float | None
    temperature_c: float | None


@dataclass(frozen=True)
class _Columns:
    headings: list[str]
    file: list[int]
    time: list[int]
    temperature: list[int]


def read_entries(path: Path, options: ReadOptions) -> list[Entry]:
    text = read_text(path)
    rows = _rows(text)
    rows = [(line, row) for line, row in rows if not row[0].startswith("```")]
    columns, first = _find_header([row for _, row in rows[:_MAX_HEADER_LINES]])
    rows = [(line, row) for line, row in rows[first:] if not row[0].startswith("# ")]
    while rows and any(_SUMMARY.fullmatch(_words(cell)) for cell in rows[-1][1][:2]):
        rows.pop()
    if not rows:
        raise InputError("the log has a header but no rows")
    for line, row in rows:
        _check_width(line, row, columns)
    line, last = rows[-1]
    unfinished = line == text.count("\n") + 1 and columns.temperature == [len(last) - 1]
    if unfinished and looks_cut([row[len(last) - 1] for _, row in rows[-30:]]):
        raise InputError(f"line {line}: cut short, at the temperature {last[-1]!r}")
    times = _times(rows, columns, options)
    return [
        Entry(line, _joined(row, columns.file), times.get(line), _celsius(line, row, columns))
        for line, row in rows
    ]


def _rows(text: str) -> list[tuple[int, list[str]]]:
    """The rows that hold anything, each with its first line. A quoted cell may span lines."""
    lines = text.split("\n")
    separator = find_separator([line for line in lines if line.strip(' \t,;"')])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(row := [cell.strip() for cell in cells]):
                rows.append((line, row))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line}: a quotation mark is out of place ({error})") from error
    return rows


def _words(heading: str) -> str:
    heading = re.sub(r"[\u00b0\u00ba\ufffd]", " deg ", heading[:200])
    heading = heading.replace("\u2103", " deg c").replace("\u2109", " deg f")
    return " ".join(re.findall(r"[^\W_]+", heading.lower()))


def _find_header(rows: list[list[str]]) -> tuple[_Columns, int]:
    """The last row of headings before the values, with the row of units below it, if any."""
    found = None
    for index, row in enumerate(rows):
        columns = _columns(row)
        if sum(map(bool, (columns.file, columns.time, columns.temperature))) >= 2:
            found = columns, index + 1
            below = rows[index + 1] if index + 1 < len(rows) else ["0"]
            if not any(re.search(r"\d", cell) for cell in below):
                below = below + [""] * len(row)
                found = _columns(row, below), index + 2
        elif found:
            break
    if not found:
        first = f"; its first line has {rows[0][:8]}" if rows else ""
        raise InputError(f"a log needs two of the columns file, time and temperature_c{first}")
    names = [found[0].headings[column] for column in found[0].temperature]
    if len(names) > 1:
        raise InputError(f"it has several temperatures, {names}; name one 'temperature_c' or _f")
    return found


def _columns(row: list[str], units: list[str] | None = None) -> _Columns:
    names = [_words(cell) for cell in row]
    headings = (
        [f"{name} {_words(units[i])}".strip() for i, name in enumerate(names)] if units else names
    )
    warm = [i for i, heading in enumerate(headings) if _TEMPERATURE.search(heading)]
    for preferred in (r"^temperature( deg)? [cf]$", r"\btemp"):
        warm = [i for i in warm if re.search(preferred, headings[i])] or warm
    if len({_SCALE.sub("", headings[i]) for i in warm}) == 1 < len({headings[i] for i in warm}):
        warm = warm[:1]  # One probe in two scales.
    times = [i for i, name in enumerate(names) if _TIME.search(name) and i not in warm]
    times = [i for i in times if not re.search("zone|elapsed|offset", names[i])]
    dates = [i for i in times if re.fullmatch("(date|datum)(?!.*time).*", names[i])]
    clocks = [i for i in times if i not in dates]
    files = [i for i, name in enumerate(names) if _FILE.fullmatch(name)]
    files.sort(key=lambda i: names[i] == "name")
    return _Columns(headings, files[:1], dates[:1] + clocks[:1], warm)


def _check_width(line: int, row: list[str], columns: _Columns) -> None:
    width = len(columns.headings)
    if len(row) <= max(columns.file + columns.time + columns.temperature):
        raise InputError(f"line {line}: cut short, with {len(row)} of {width} cells")
    if any(row[width:]):
        raise InputError(
            f"line {line} has more cells than the header; is a decimal comma unquoted?"
        )


def _joined(row: list[str], columns: list[int]) -> str:
    return " ".join(row[column] for column in columns).strip()


def _times(
    rows: list[tuple[int, list[str]]], columns: _Columns, options: ReadOptions
) -> dict[int, float]:
    stamps = {line: stamp for line, row in rows if (stamp := _joined(row, columns.time))}
    heading = " ".join(columns.headings[column] for column in columns.time)
    if re.search(r"\b(utc|gmt)\b", heading):
        if re.search(r"\b(utc|gmt) 0*[1-9]", heading) and not options.timezone:
            raise InputError(f"the heading {heading!r} names an offset; pass --timezone")
        if not re.search(r"\b(utc|gmt) 0*[1-9]", heading):
            options = ReadOptions(timezone="UTC", date_order=options.date_order)
    try:
        return dict(zip(stamps, parse_times(list(stamps.values()), options), strict=True))
    except DateError as error:
        raise InputError(f"line {list(stamps)[error.position]}: {error}") from error


def _celsius(line: int, row: list[str], columns: _Columns) -> float | None:
    if not columns.temperature or (cell := row[columns.temperature[0]]).lower() in MISSING:
        return None
    heading = columns.headings[columns.temperature[0]]
    with_unit = _UNIT_IN_CELL.fullmatch(cell[:40])
    if (value := number(with_unit[1] if with_unit else cell)) is None:
        raise InputError(f"line {line}: the temperature {cell[:40]!r} is not a number")
    scales = [with_unit[2].lower()] if with_unit else _SCALE.findall(heading)
    if not scales:
        raise InputError(f"{heading!r} names no unit; head it temperature_c or temperature_f")
    zero, size = _TO_CELSIUS[scales[-1][0]]
    temperature_c = round((value - zero) * size, 6)
    if not _COLDEST_C < temperature_c < _HOTTEST_C:
        raise InputError(f"line {line}: {cell!r} is no temperature; leave a missing one empty")
    return temperature_c
