"""What handlers ask FastAPI for."""

from collections.abc import Iterator
from typing import Annotated

from fastapi import Depends, Path, Request
from sqlalchemy import Connection

from echowatch.web.access import Visitor
from echowatch.web.guard import identify

LARGEST_ID = 2**31 - 1


def _connect(request: Request) -> Iterator[Connection]:
    with request.app.state.engine.connect() as connection:
        yield connection


# Returned to the pool before the response is sent, so that a slow client cannot hold it.
Database = Annotated[Connection, Depends(_connect, scope="function")]
Caller = Annotated[Visitor, Depends(identify)]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
