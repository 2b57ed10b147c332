"""Finds the channels that a heading names, but that have too few values to show as columns."""

import re
from dataclasses import replace

from echowatch.formats.cells import SPACES, number
from echowatch.formats.header import INDEX_NAME, TIME_NAME, is_name, names_row, split_unit
from echowatch.formats.table import Table, cells_in, is_value

# Instruments leave these empty as a matter of course. Rigol's last two head a note.
_NOT_A_CHANNEL = re.compile(r"(comment|note|remark|marker|event)s?|unnamed.*|start|increment")


def with_empty_channels(table: Table) -> Table:
    """Such a channel then reads as NaN, which raises a sensor alarm and spares the others."""
    if table.separator == SPACES:
        return table
    empty = [
        column
        for column, cell in enumerate(names_row(table))
        if column not in table.columns and _names_a_channel(cell) and _has_no_text(table, column)
    ]
    return replace(table, columns=sorted([*table.columns, *empty]))


def _names_a_channel(cell: str) -> bool:
    word = split_unit(cell.lstrip("#"))[0].lower()
    others = (TIME_NAME, INDEX_NAME, _NOT_A_CHANNEL)
    return is_name(cell) and not any(pattern.fullmatch(word) for pattern in others)


def _has_no_text(table: Table, column: int) -> bool:
    rows = map(table.row, range(table.first, table.end))
    pairs = (cells_in(row, (table.columns[0], column)) for row in rows)
    return all(is_value(cell) or number(lead) is None for lead, cell in pairs)
