"""Delimited text with a column per channel: oscilloscope and LabVIEW exports, and plain tables."""

import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from echowatch.acquisition import Acquisition
from echowatch.errors import InputError
from echowatch.formats.cells import read_excerpt, read_text
from echowatch.formats.dates import parse_times
from echowatch.formats.empty_columns import with_empty_channels
from echowatch.formats.header import Heading, find_facts, find_headings, join_notes
from echowatch.formats.options import ReadOptions
from echowatch.formats.sampling import Values
from echowatch.formats.table import Table, find_table
from echowatch.formats.table_values import Block, check_last_line, read_blocks, read_in_place
from echowatch.formats.traces import distinct, naming
from echowatch.formats.waveforms import is_axis, traces_from_columns

_HEAD_CHARS = 2048
_LONG_BYTES = 1 << 17
_MAX_NOTES_CHARS = 1 << 16
_SEPARATOR = r'[\t ,;:="]{1,40}'
_DATE = re.compile(rf'^[#" ]{{0,4}}date{_SEPARATOR}(\w[^\t\n,;"]+)', re.I | re.M)
_CLOCK = re.compile(
    rf'^[#" ]{{0,4}}time{_SEPARATOR}(\d\d?:\d\d(?::\d\d(?:[.,]\d+(?!\d*:))?)?(?: ?[ap]m)?)',
    re.I | re.M,
)
_LECROY_TRIGGER = re.compile(r"^#1[\t,;]([^\t\n,;]+:\d\d)", re.M)


def read(path: Path, options: ReadOptions) -> list[Acquisition]:
    with naming(path):
        head, table, blocks = _read_table(path)
        above = table.above()
        notes = join_notes(above + table.beside())[:_MAX_NOTES_CHARS]
        headings, facts = find_headings(table, above, notes), find_facts(notes)
        blocks = _joined(blocks, headings)
        for block in blocks:
            _check_shape(block.values, facts.rows)
        time = _time(head, options)
        return [
            Acquisition(
                distinct(traces_from_columns(list(block.values.T), headings, options, facts)),
                _time(block.header, options) or time,
            )
            for block in blocks
        ]


def recorded_time(path: Path, options: ReadOptions) -> float | None:
    with naming(path):
        return _time(read_text(path, _HEAD_CHARS), options)


def _read_table(path: Path) -> tuple[str, Table, list[Block]]:
    if path.stat().st_size > _LONG_BYTES:
        text = read_excerpt(path)
        # Whatever is wrong or unusual is met again below, where lines have their true numbers.
        with suppress(ValueError):
            table = _whole_table(text)
            return text[:_HEAD_CHARS], table, [Block(read_in_place(table, path))]
    text = read_text(path)
    table = _whole_table(text)
    return text[:_HEAD_CHARS], table, read_blocks(table)


def _whole_table(text: str) -> Table:
    table = find_table(text)
    if not text.endswith("\n"):
        check_last_line(table)
    return with_empty_channels(table)


def _joined(blocks: list[Block], headings: list[Heading]) -> list[Block]:
    """Blocks whose time runs on are one waveform. If it starts again, each is a reading."""
    parts = [block.values for block in blocks]
    if len(parts) == 1 or not is_axis(headings[0], parts[0][:, 0], len(headings)):
        return blocks
    runs_on = all(
        0 < after[0, 0] - before[-1, 0] < 1.5 * np.ptp(before[:, 0]) / max(len(before) - 1, 1)
        for before, after in pairwise(parts)
    )
    return [Block(np.concatenate(parts))] if runs_on else blocks


def _check_shape(block: Values, stated_rows: int | None) -> None:
    rows, columns = block.shape
    if rows < (stated_rows or 2):
        raise InputError(f"cut short: it has {rows} of {stated_rows or 'at least 2'} rows")
    if columns > max(rows, 16):
        raise InputError(f"it has {columns} columns of {rows} rows; each column must be a channel")


def _time(head: str, options: ReadOptions) -> float | None:
    """A header's date counts only if it is whole and can be read in just one way."""
    if ":" not in head:
        return None
    if date := _DATE.search(head):
        clock = _CLOCK.search(head)
        stamp = f"{date[1]} {clock[1]}" if clock and ":" not in date[1] else date[1]
    else:
        stamp = trigger[1] if (trigger := _LECROY_TRIGGER.search(head)) else ""
    if ":" in stamp:
        with suppress(InputError):
            return parse_times([stamp], options)[0]
    return None
