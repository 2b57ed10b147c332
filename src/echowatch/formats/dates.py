"""Dates as loggers and spreadsheets spell them."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from echowatch.errors import InputError
from echowatch.formats.cells import number
from echowatch.formats.options import DateOrder, ReadOptions

_NUMERIC_DATE = re.compile(r"(\d{1,4})([-./])(\d\d?)\2(\d{1,4})\b[ ,]*(.*)")
_COMPACT_DATE = re.compile(r"(19|20)\d\d[01]\d[0-3]\d(\d{4}|\d{6})?")
_MAX_CHARS = 80


class DateError(InputError):
    """`position` is the place of the offending text in the list that was given."""

    position = 0


def parse_times(texts: Sequence[str], options: ReadOptions) -> list[float]:
    """Unix seconds. The texts are read together, since one 25/01 settles every 01/02."""
    order, zone = options.date_order or _evident_order(texts), options.zone()
    times: list[float] = []
    for position, text in enumerate(texts):
        try:
            moment = _parse(text, order)
            moment = moment if moment.tzinfo else moment.replace(tzinfo=zone)
            time = moment.timestamp()
            if times and time <= times[-1] < (again := moment.replace(fold=1).timestamp()):
                time = again  # The hour that comes twice when daylight saving ends.
        except (ValueError, OverflowError, OSError) as cause:
            reason = cause if isinstance(cause, InputError) else "is not a date and time"
            error = DateError(f"{text[:_MAX_CHARS]!r} {reason}")
            error.position = position
            raise error from cause
        times.append(time)
    return times


def _evident_order(texts: Sequence[str]) -> DateOrder | None:
    for found in filter(None, map(_NUMERIC_DATE.match, texts)):
        if len(found[1]) <= 2:
            if int(found[1]) > 12 or found[2] == ".":
                return "dmy"
            if int(found[3]) > 12:
                return "mdy"
    return None


def _parse(text: str, order: DateOrder | None) -> datetime:
    if len(text) > _MAX_CHARS:
        raise ValueError(text)
    if (value := number(text)) is not None and not _COMPACT_DATE.fullmatch(text):
        return _from_unix(value)
    if found := _NUMERIC_DATE.fullmatch(text):
        text = f"{_iso_date(found[1], found[3], found[4], order)} {found[5]}".strip()
    try:
        return datetime.fromisoformat(text.replace(" ", "T", 1) if found else _not_digits(text))
    except ValueError:
        return _parse_words(text)


def _not_digits(text: str) -> str:
    """`fromisoformat` takes any character, even a digit, for the T of a compact date."""
    return f"{text[:8]}T{text[8:]}" if text.isdigit() and len(text) > 8 else text


def _from_unix(value: float) -> datetime:
    if not 1e8 < value < 1e14:
        raise InputError("is neither a date nor Unix time; write it like 2027-01-31 14:00")
    return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC)


def _iso_date(first: str, second: str, third: str, order: DateOrder | None) -> str:
    if len(first) == 4:
        return f"{first}-{second:0>2}-{third:0>2}"
    if order is None and int(first) != int(second):
        raise InputError("may be day first or month first; pass --date-order dmy or mdy")
    day, month = (second, first) if order == "mdy" else (first, second)
    if int(month) > 12:
        raise InputError(f"does not fit the date order {order}")
    return f"{third if len(third) > 2 else f'20{third:0>2}'}-{month:0>2}-{day:0>2}"


def _parse_words(text: str) -> datetime:
    from dateutil import parser

    # dateutil fills in what is missing from a default, so a whole date ignores the default.
    one, other = (
        parser.parse(text, default=default, tzinfos=_zone)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if one != other:
        raise InputError("lacks a day, month or year")
    if re.search(r"(UTC|GMT) ?[-+]\d", text):
        # dateutil follows POSIX, where UTC+2 is two hours behind.
        return one.replace(tzinfo=timezone(-(one.utcoffset() or timedelta())))
    return one


def _zone(name: str | None, offset_s: int | None) -> tzinfo | None:
    if offset_s is not None:
        return timezone(timedelta(seconds=offset_s))
    if name:
        raise InputError(f"names the zone {name}, which is ambiguous; drop it and pass --timezone")
    return None
