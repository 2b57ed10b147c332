"""Acquisitions that a gateway numbered and the daemon never saw."""

from sqlalchemy import Connection, select

from echowatch.store.tables import gaps


def add_gap(
    connection: Connection, sensor_id: int, skipped: range, time: float, noticed_at: float
) -> None:
    row = {
        "sensor_id": sensor_id,
        "noticed_at": noticed_at,
        "time": time,
        "first_sequence": skipped[0],
        "last_sequence": skipped[-1],
        "missing": skipped.stop - skipped.start,
    }
    connection.execute(gaps.insert(), row)


def fill_gap(connection: Connection, sensor_id: int, sequence: int, time: float) -> bool:
    """Count a late arrival. A newer one with the same number is from a restarted counter."""
    query = select(gaps.c.id).where(
        gaps.c.sensor_id == sensor_id,
        gaps.c.first_sequence <= sequence,
        gaps.c.last_sequence >= sequence,
        gaps.c.time >= time,
        gaps.c.missing > 0,
    )
    if (gap_id := connection.scalar(query.order_by(gaps.c.id).limit(1))) is None:
        return False
    connection.execute(gaps.update().filter_by(id=gap_id).values(missing=gaps.c.missing - 1))
    return True
