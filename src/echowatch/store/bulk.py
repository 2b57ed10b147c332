"""Many rows in one statement. On PostgreSQL this is several times cheaper than one per row."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from operator import itemgetter
from typing import Any, Self

import numpy as np
from pydantic_core import to_json
from sqlalchemy import Connection, Dialect, Table, Update, bindparam
from sqlalchemy.exc import DBAPIError

from echowatch.store.columns import Packed

Row = dict[str, Any]

_ROWS_PER_SEND = 16


class RowStream:
    """Rows that give every column of a table. PostgreSQL stores some while the next are made.

    Call `pause` before any other use of the connection. All are written when the block ends.
    """

    def __init__(self, connection: Connection, table: Table) -> None:
        self._connection, self._table = connection, table
        self._streams = connection.dialect.name == "postgresql"
        self._rows: list[Row] = []
        self._open = ExitStack()
        self._copy: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        try:
            if self._rows and not error_type:
                self._send()
        finally:
            self.pause()

    def add(self, row: Row) -> None:
        self._rows.append(row)
        if self._streams and len(self._rows) >= _ROWS_PER_SEND:
            self._send()

    def pause(self) -> None:
        if self._copy:
            self._copy = None
            with self._driver_errors():
                self._open.close()

    def _send(self) -> None:
        rows, self._rows = self._rows, []
        if not self._streams:
            self._connection.execute(self._table.insert(), rows)
            return
        statement, types, values, packed = _copy_plan(self._table, self._connection.dialect)
        with self._driver_errors():
            if not self._copy:
                cursor: Any = self._connection.connection.cursor()
                self._copy = self._open.enter_context(cursor.copy(statement))
                self._copy.set_types(types)
            for row in rows:
                fields = list(values(row))
                for i, dtype in packed:
                    if fields[i] is not None:
                        fields[i] = np.asarray(fields[i], dtype).tobytes()
                self._copy.write_row(fields)

    @contextmanager
    def _driver_errors(self) -> Iterator[None]:
        kind = self._connection.dialect.loaded_dbapi.Error
        try:
            yield
        except kind as error:
            raise DBAPIError.instance(f"COPY {self._table.name}", None, error, kind) from None


@cache
def _copy_plan(table: Table, dialect: Dialect) -> tuple[str, list[str], Any, list[tuple[int, str]]]:
    names = table.c.keys()
    return (
        f"COPY {table.name} ({', '.join(names)}) FROM STDIN (FORMAT BINARY)",
        [column.type.compile(dialect).lower() for column in table.c],
        itemgetter(*names),
        [(i, c.type.dtype) for i, c in enumerate(table.c) if isinstance(c.type, Packed)],
    )


def insert_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    with RowStream(connection, table) as stream:
        for row in rows:
            stream.add(row)


def update_rows(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Set the same plain columns in each row, found by its `id`. Numbers must be finite."""
    if not rows:
        return
    if connection.dialect.name != "postgresql":
        keyed = [row | {"key": row["id"]} for row in rows]
        for row in keyed:
            del row["id"]
        connection.execute(_update_by_key(table)[0], keyed)
        return
    assignments = ", ".join(f"{name} = new.{name}" for name in rows[0] if name != "id")
    connection.exec_driver_sql(
        f"UPDATE {table.name} SET {assignments}"
        f" FROM json_populate_recordset(null::{table.name}, %s) new"
        f" WHERE {table.name}.id = new.id",
        (to_json(rows).decode(),),
    )


def replace_row(connection: Connection, table: Table, row: Row) -> None:
    """Insert a row, or overwrite the one with its key. Only one writer may use a key."""
    update, key = _update_by_key(table)
    if not connection.execute(update, row | {"key": row[key]}).rowcount:
        connection.execute(table.insert(), row)


@cache
def _update_by_key(table: Table) -> tuple[Update, str]:
    [key] = table.primary_key
    return table.update().where(key == bindparam("key")), key.name
