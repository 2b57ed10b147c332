"""What a baseline has learnt, kept where the pages can read it without a monitor."""

from dataclasses import asdict, fields

from sqlalchemy import Connection, select

from echowatch.monitor.outcome import Axis, Portrait
from echowatch.store.bulk import replace_row
from echowatch.store.tables import portraits

_ARRAYS = [field.name for field in fields(Portrait) if field.name != "axis"]


def save_portrait(connection: Connection, baseline_id: int, portrait: Portrait) -> None:
    arrays = {name: getattr(portrait, name) for name in _ARRAYS}
    row = {"baseline_id": baseline_id, **asdict(portrait.axis), **arrays}
    replace_row(connection, portraits, row)


def load_portrait(connection: Connection, baseline_id: int) -> Portrait | None:
    query = select(portraits).where(portraits.c.baseline_id == baseline_id)
    if (row := connection.execute(query).mappings().first()) is None:
        return None
    axis = Axis(**{field.name: row[field.name] for field in fields(Axis)})
    return Portrait(axis, **{name: row[name] for name in _ARRAYS})
