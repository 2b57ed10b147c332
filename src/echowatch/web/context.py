"""What handlers ask FastAPI for."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import Depends, Path, Request
from sqlalchemy import Connection

from echowatch.web.access import Visitor
from echowatch.web.guard import identify

LARGEST_ID = 2**31 - 1
MOST_READERS = 3
LONGEST_WAIT_S = 20


async def _take_turn(request: Request) -> AsyncIterator[None]:
    """Readers queue here, so that they never take the threads and connections that ingest needs."""
    turns: asyncio.Semaphore = request.app.state.turns
    await asyncio.wait_for(turns.acquire(), LONGEST_WAIT_S)
    try:
        yield
    finally:
        turns.release()


def _connect(
    request: Request, _: Annotated[None, Depends(_take_turn, scope="function")]
) -> Iterator[Connection]:
    with request.app.state.engine.connect() as connection:
        yield connection


# Returned to the pool before the response is sent, so that a slow client cannot hold it.
Database = Annotated[Connection, Depends(_connect, scope="function")]
Caller = Annotated[Visitor, Depends(identify)]
Id = Annotated[int, Path(ge=1, le=LARGEST_ID)]
