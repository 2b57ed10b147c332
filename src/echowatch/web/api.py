"""The JSON API."""

from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from echowatch.store import alarms, views
from echowatch.store.alarms_model import Action, json_safe
from echowatch.web.context import Caller, Database, Id

router = APIRouter(prefix="/api/v1")
Json = dict[str, Any]


class Decision(BaseModel):
    """A shelving ends at `until`, or after `hours`."""

    model_config = ConfigDict(extra="forbid")

    why: str = ""
    who: str = ""  # Heeded only where nobody signs in.
    until: AwareDatetime | None = None
    hours: Annotated[float, Field(gt=0, lt=1e6)] | None = None
    also: list[int] = []  # More alarms to act on: all of them, or none.


@router.get("/channels")
def list_channels(database: Database) -> list[Json]:
    return [json_safe(asdict(channel)) for channel in views.list_channels(database)]


@router.get("/alarms")
def list_alarms(database: Database, closed: bool = False) -> list[Json]:
    return [alarm.as_json() for alarm in alarms.list_alarms(database, closed=closed)]


@router.get("/alarms/{alarm_id}")
def show_alarm(database: Database, alarm_id: Id) -> Json:
    history = [entry.as_json() for entry in alarms.history(database, alarm_id)]
    return alarms.get_alarm(database, alarm_id).as_json() | {"history": history}


@router.post("/alarms/{alarm_id}/{action}")
def act(
    database: Database,
    caller: Caller,
    alarm_id: Id,
    action: Action,
    decision: Decision | None = None,
) -> Json:
    if not caller.may_act:
        raise HTTPException(403, "Viewers cannot act on alarms.")
    decision, now = decision or Decision(), datetime.now(UTC)
    if decision.hours and decision.until:
        raise HTTPException(422, "Give hours or until, not both.")
    until = now + timedelta(hours=decision.hours) if decision.hours else decision.until
    who = caller.name or decision.who.strip() or "local operator"
    for each in sorted({alarm_id, *decision.also}):
        alarms.act(database, each, action, who, decision.why, now, until)
    database.commit()
    return show_alarm(database, alarm_id)


@router.get("/rejections")
def list_rejections(
    database: Database, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[Json]:
    return [
        row._asdict() | {"excerpt": excerpt(row.excerpt)}
        for row in views.list_rejections(database, limit)
    ]


def excerpt(payload: bytes | None) -> str:
    text = (payload or b"").decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
