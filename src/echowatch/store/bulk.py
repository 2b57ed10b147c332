"""Many rows in one statement. On PostgreSQL this is several times cheaper than one per row."""

import json
from collections.abc import Sequence
from operator import itemgetter
from typing import Any

from sqlalchemy import Connection, Table, bindparam
from sqlalchemy.exc import DBAPIError

from echowatch.store.columns import Packed

Row = dict[str, Any]


def insert_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Each row must give every column."""
    if not rows:
        return
    if connection.dialect.name != "postgresql":
        connection.execute(table.insert(), rows)
        return
    dialect, driver = connection.dialect, connection.connection.driver_connection
    assert driver is not None
    names = table.c.keys()
    values = itemgetter(*names)
    packed = [(i, c.type) for i, c in enumerate(table.c) if isinstance(c.type, Packed)]
    statement = f"COPY {table.name} ({', '.join(names)}) FROM STDIN (FORMAT BINARY)"
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            copy.set_types([column.type.compile(dialect).lower() for column in table.c])
            for row in rows:
                fields = list(values(row))
                for i, column_type in packed:
                    fields[i] = column_type.process_bind_param(fields[i], dialect)
                copy.write_row(fields)
    except dialect.loaded_dbapi.Error as error:
        raise DBAPIError.instance(statement, None, error, dialect.loaded_dbapi.Error) from None


def update_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Set the same plain columns in each row, found by its `id`. Numbers must be finite."""
    if not rows:
        return
    if connection.dialect.name != "postgresql":
        keyed = [row | {"key": row["id"]} for row in rows]
        for row in keyed:
            del row["id"]
        connection.execute(table.update().where(table.c.id == bindparam("key")), keyed)
        return
    assignments = ", ".join(f"{name} = new.{name}" for name in rows[0] if name != "id")
    connection.exec_driver_sql(
        f"UPDATE {table.name} SET {assignments}"
        f" FROM json_populate_recordset(null::{table.name}, %s) new"
        f" WHERE {table.name}.id = new.id",
        (json.dumps(rows),),
    )


def replace_row(connection: Connection, table: Table, row: Row) -> None:
    """Insert a row, or overwrite the one with its key. Only one writer may use a key."""
    key = [column == row[column.name] for column in table.primary_key]
    if not connection.execute(table.update().where(*key), row).rowcount:
        connection.execute(table.insert(), row)
