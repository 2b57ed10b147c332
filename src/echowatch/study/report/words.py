"""How figures and times read, on a page or in a report."""

import math
import re
from datetime import UTC, datetime
from typing import Literal

from echowatch.monitor.finding import Finding
from echowatch.monitor.outcome import AlarmKind, Verdict
from echowatch.store.alarms_text import KIND_NAMES, where

NOTHING = "\N{EN DASH}"
# Readings without times are counted in hours from 1970, and a gateway's clock may say anything.
_PLAUSIBLE_TIMES_S = (datetime(1990, 1, 1, tzinfo=UTC).timestamp(), 2.0**32)
VERDICTS: dict[str, str] = {
    Verdict.BASELINE: "used for the baseline",
    Verdict.SCORED: "scored",
    Verdict.HELD: "odd, and held back for now",
    Verdict.REPEAT: "a repeat of an earlier one",
    Verdict.OUT_OF_RANGE: "outside the known temperatures",
    Verdict.NOT_FINITE: "held values that are not numbers",
    Verdict.CLIPPED: "clipped, so not scored",
    Verdict.FLAT: "flat, so not scored",
    Verdict.NO_ECHO: "had no echo, so not scored",
    Verdict.WRONG_LENGTH: "not the baseline's length",
    Verdict.WRONG_SETUP: "not the baseline's set-up",
}


def figure(value: float | None, digits: int = 3) -> str:
    """Significant digits, without an exponent in the range that people can read."""
    if value is None or not math.isfinite(value):
        return NOTHING
    if value == 0 or not 1e-5 <= abs(value) < 1e9:
        text = f"{value:.{digits}g}"
    else:
        text = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return text.replace("-", "\N{MINUS SIGN}")


def fixed(value: float | None, decimals: int, unit: str) -> str:
    if value is None:
        return NOTHING
    return f"{value:z,.{decimals}f}\N{NO-BREAK SPACE}{unit}".replace("-", "\N{MINUS SIGN}")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def is_date(time_s: float) -> bool:
    return _PLAUSIBLE_TIMES_S[0] <= time_s < _PLAUSIBLE_TIMES_S[1]


def date(time: datetime | float, pattern: str = "%b %Y, %H:%M") -> str:
    moment = time if isinstance(time, datetime) else datetime.fromtimestamp(time, UTC)
    moment = moment.astimezone(UTC)
    return f"{moment.day} {moment:{pattern}}"


def title(kind: str, finding: Finding | None) -> str:
    place = re.sub(r"(^|[xy] )-(?=\d)", "\\1\N{MINUS SIGN}", where(finding))
    return f"{KIND_NAMES[kind]} at {place}" if place else KIND_NAMES[kind]


def label(name: str) -> str:
    return name.replace("_", " ").capitalize()


def tone(kind: str) -> Literal["damage", "fault"]:
    return "damage" if kind == AlarmKind.DAMAGE else "fault"


def clock(time: datetime | float) -> str:
    return date(time, "%H:%M").partition(" ")[2]
