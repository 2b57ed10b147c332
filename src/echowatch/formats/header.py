"""What the text around a table says: the columns' names and units, and stated facts."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from echowatch.formats.cells import SPACES, number
from echowatch.formats.table import Table, cells_in

TIME_NAME = re.compile(
    r"((elapsed|relative|rel\.?) ?)?(time( ?(stamp|tags?))?|zeit|temps|tiempo|sec(ond)?s?)"
    r"|x[- _]?(axis|values?)"
)
# These may as well be an accelerometer's axis or a temperature: the values decide.
SHORT_TIME_NAME = re.compile(r"[xt]")
INDEX_NAME = re.compile(r"(sample|point|row)?[ _]?(index|idx|n|nr|no|number|#)?s?\.?|sequence|i")

# U+FFFD is what is left of a micro sign that was not saved as UTF-8.
_PREFIXES = {"": 1.0, "m": 1e-3, "milli": 1e-3, "n": 1e-9, "nano": 1e-9, "p": 1e-12, "pico": 1e-12}
_PREFIXES |= dict.fromkeys(("u", "micro", "\u00b5", "\u03bc", "\ufffd"), 1e-6)
_TIME_UNIT = re.compile(rf"({'|'.join(_PREFIXES)})s(?:ec(?:ond)?s?)?")
_RATE_UNIT = re.compile(r"([kmg]?)(?:hz|sa?/s|sps|samples?/s(?:ec)?)")
_OTHER_UNIT = re.compile(r"[mu]?[vag]|volt(s|age)?|amp(ere)?s?|sequence|value|[(\[].*[)\]]|")
_BRACKETED_UNIT = re.compile(r"(.*?) ?[(\[]([^()\[\]]*)[)\]]")
_SPACED_HEADING = r"[^\s(\[]+(?: [(\[].{0,40}?[)\]])?|[(\[].{0,40}?[)\]]"
_SUFFIXED_UNIT = re.compile(
    r"(time|t|x|zeit|(?=in \w?s$)|\w+(?= in m?v$))"
    r"(?: ?in |[ _/,]+|(?<=time)(?=[mun]s$))(?!stamp|tag|axis|value)(\w+)",
    re.I,
)
_NOT_A_NAME = re.compile(r"[:=][ ,]*[-+]?\d|:,*$| - \d|^[-+.,\deE ]{3,}$|^0$|^\*\*\*|^```|^sep=")


@dataclass(frozen=True, slots=True)
class Heading:
    """A column's channel name (empty if it has none), the word that gives its role, its unit."""

    name: str
    word: str | None = None
    unit: str = ""


@dataclass(frozen=True, slots=True)
class Facts:
    step_s: float | None = None
    start_s: float | None = None
    rows: int | None = None
    steps_differ: bool = False


def seconds_per(unit: str) -> float | None:
    found = _TIME_UNIT.fullmatch(unit.strip().lower())
    return _PREFIXES[found[1]] if found else None


def split_unit(heading: str) -> tuple[str, str]:
    heading = heading.strip()[:200]
    found = _BRACKETED_UNIT.fullmatch(heading) or _SUFFIXED_UNIT.fullmatch(heading)
    return (found[1].strip(), found[2].strip()) if found else (heading, "")


def find_headings(table: Table, above: list[list[str]], notes: str) -> list[Heading]:
    if (found := _names_and_units(table, above)) is None:
        return _unnamed(table, notes, has_title=bool(above))
    _, names, units = found
    headings, spellings = [], Counter(split_unit(cell)[0] for cell in set(names))
    for cell, unit in zip(names, units, strict=True):
        name, own_unit = split_unit(cell)
        unit = own_unit or unit or (name if seconds_per(name) and len(name) > 2 else "")
        # The brackets may be all that tells `Voltage (Raw)` from `Voltage (Filtered)`.
        called = cell if spellings[name] > 1 else name
        headings.append(Heading(called, name.lower(), unit or _axis_unit(notes, name)))
    return headings


def names_row(table: Table) -> list[str]:
    """The whole row that names the columns, if one does."""
    found = _names_and_units(table, table.above())
    return found[0] if found else []


def is_name(cell: str) -> bool:
    return not _NOT_A_NAME.search(cell)


def _names_and_units(
    table: Table, above: list[list[str]]
) -> tuple[list[str], list[str], list[str]] | None:
    """The whole row of names, and then each column's name and unit."""
    named = [(row, cells) for row in above[:-4:-1] if (cells := _heading_cells(table, row))]
    rows = [cells for _, cells in named]
    if not rows or (named[0][0] is not above[-1] and not any(map(_names_an_axis, rows))):
        return None
    if len(rows) > 1 and _are_units(rows[0], rows[1], below_notes=len(above) > 2):
        return *named[1], [cell.strip("()[] -") for cell in rows[0]]
    return *named[0], [""] * len(table.columns)


def _heading_cells(table: Table, row: list[str]) -> list[str] | None:
    if table.separator == SPACES:
        row = re.findall(_SPACED_HEADING, " ".join(row).lstrip("#% "))
        if len(row) != table.columns[-1] + 1:
            return None
    if len(row) < table.least_cells:
        return None
    cells = cells_in(row, table.columns)
    cells[0] = cells[0].removeprefix("#").strip() or cells[0]
    filled = 2 * sum(map(bool, cells)) >= len(cells) and (cells[-1] or len(cells) > 2)
    is_units = any(seconds_per(cell.strip("()[]")) for cell in cells)
    return cells if (filled or is_units) and all(map(is_name, cells)) else None


def _names_an_axis(cells: list[str]) -> bool:
    words = [split_unit(cell)[0].lower() for cell in cells]
    return any(TIME_NAME.fullmatch(word) or SHORT_TIME_NAME.fullmatch(word) for word in words)


def _are_units(lower: list[str], upper: list[str], below_notes: bool) -> bool:
    if all(_OTHER_UNIT.fullmatch(cell.lower()) for cell in lower):
        return True
    over_time = [
        name for name, unit in zip(upper, lower, strict=True) if seconds_per(unit.strip("()[]"))
    ]
    # Under a list of notes, `Second,Volt` may itself be the row of names.
    if over_time and not (below_notes and _names_an_axis(lower)):
        return True
    if over_time:
        return _names_an_axis(over_time) or over_time[0].lower() in ("", "source")
    return _names_an_axis(upper) and not _names_an_axis(lower)


def _unnamed(table: Table, notes: str, has_title: bool) -> list[Heading]:
    """The first column of each group may be time; `Source` notes name the others."""
    sources = iter(re.findall(r"(?:^|\t)source\t([^\t\n]+)", notes, re.I | re.M))
    # Text above that could not be matched to the columns may name another unit.
    unit = _axis_unit(notes, "x") or ("unknown" if has_title and _mentions_unit(notes) else "")
    return [
        Heading(next(sources, "")) if column - 1 in table.columns else Heading("", "x", unit)
        for column in table.columns
    ]


def _mentions_unit(notes: str) -> bool:
    return any((seconds_per(word) or 1) < 1 for word in re.findall(r"[^\s()\[\],_/]+", notes))


def _axis_unit(notes: str, name: str) -> str:
    if not _names_an_axis([name]):
        return ""
    found = re.search(r"(?:horizontal|\bx) ?units?[:\t ]+([^\t\n]+)", notes, re.I)
    return found[1] if found else ""


def _fact(keys: str) -> re.Pattern[str]:
    """Matches a key, perhaps its unit, a number, and perhaps its unit there instead."""
    return re.compile(
        rf"(?:^|[\t#;] ?)(?:{keys})(?: ?[(\[]([^\t\n]{{1,12}})[)\]]|[_ ]([^\W\d]{{1,4}})\b)?"
        r"(?:[\t :=,]|- ){1,40}([-+]?\d(?:[\d.,]*\d)?\.?(?:e[-+]?\d+)?)"
        r"([\t ]\d{3}\b)?[\t ]?([^\s\d]*)",
        re.M,
    )


_RATE = _fact(r"sampl(?:e|ing)[ _]?(?:rate|freq(?:uency)?)|fs")
_STEP = _fact(
    r"(?:sampl(?:e|ing)|time)[ _]?(?:interval|period|step)|delta[ _]?[xt]|dt|[xt] ?inc|increment"
)
# Where both are stated, `Start` is a row number.
_ORIGIN, _START = _fact(r"[xt]0|xorg|hoffset"), _fact("start")
_ROWS = _fact(r"record length|segmentsize|memory length|^points(?=:)")


def join_notes(rows: list[list[str]]) -> str:
    """The rows as tab-separated text. Rigol's keys stand above their values: put them beside."""
    lines = ["\t".join(row) for row in rows]
    for upper, lower in pairwise(rows):
        pairs = zip(upper, lower, strict=False)
        lines += [
            f"{key}\t{value}" for key, value in pairs if key.lower() in ("start", "increment")
        ]
    return "\n".join(lines)


def find_facts(notes: str) -> Facts:
    if not re.search(r"[\s:=,]-?\d", notes):
        return Facts()
    notes = notes.lower()
    step_s = _seconds(_STEP.search(notes))
    if not step_s and (rate := _hertz(_RATE.search(notes))):
        step_s = 1 / rate
    rows = _ROWS.search(notes)
    # A gated export holds only part of the record.
    gated = re.search(r"^gating\t(?!0[.,0]*% to 100)", notes, re.M)
    count = int(min(number(rows[3]) or 0, 1e12)) if rows and not gated else None
    steps = re.search(r"^delta_x\t(.*)", notes, re.M)
    if steps and len(set(map(number, steps[1].split()))) > 1:
        return Facts(rows=count, steps_differ=True)
    start_s = _seconds(_ORIGIN.search(notes) or _START.search(notes))
    return Facts(step_s if step_s and step_s > 0 else None, start_s, count)


def _quantity(found: re.Match[str] | None) -> tuple[float | None, str]:
    """No value is better than 1 for 1,000,000."""
    if not found or found[4] or re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[3]):
        return None, ""
    return number(found[3]), found[1] or found[2] or found[5].strip(",;")


def _seconds(found: re.Match[str] | None) -> float | None:
    value, unit = _quantity(found)
    # What follows the number may be the next key, which is longer than any unit.
    scale = seconds_per(unit) or (None if 0 < len(unit) < 4 and unit.isalpha() else 1.0)
    return None if value is None or scale is None else value * scale


def _hertz(found: re.Match[str] | None) -> float | None:
    value, unit = _quantity(found)
    known = _RATE_UNIT.fullmatch(unit or "hz")
    return value * 1e3 ** " kmg".index(known[1] or " ") if value and known else None
