"""The pages. Each is whole as served; static/live.js fetches it again to keep it current."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query, Request
from fastapi.responses import HTMLResponse

from echowatch.store import alarms, views
from echowatch.store.views_history import baseline_span
from echowatch.study.report.evidence import alarm_report, load_evidence
from echowatch.study.report.stored import load_record, load_scores
from echowatch.study.report.structure import structure
from echowatch.study.report.trace_plots import bears_on, trace_plots
from echowatch.study.report.trend_plots import trend_plots
from echowatch.study.report.words import tone
from echowatch.web import fleet
from echowatch.web.api import excerpt
from echowatch.web.context import LARGEST_ID, Database, Id
from echowatch.web.rendering import render

ROWS = 100


def _count_raised(request: Request, database: Database) -> None:
    """For the bar, so that no page hides a new alarm."""
    request.state.raised = Counter(map(tone, alarms.raised_kinds(database)))


router = APIRouter(dependencies=[Depends(_count_raised)])
Page = Annotated[int, Query(ge=1, le=LARGEST_ID // ROWS)]


@router.get("/")
def fleet_page(
    request: Request, database: Database, find: str = "", page: Page = 1
) -> HTMLResponse:
    channels, open_alarms = views.list_channels(database), alarms.list_alarms(database)
    sensors = fleet.by_sensor(channels, open_alarms)
    wanted = find.strip().casefold()
    found = [sensor for sensor in sensors if wanted in f"{sensor.site}/{sensor.name}".casefold()]
    return render(
        request,
        "fleet.html",
        headline=fleet.headline(channels, open_alarms),
        states=Counter(channel.state for channel in channels),
        total=len(sensors),
        sensors=found[(page - 1) * ROWS : page * ROWS],
        alarms=open_alarms,
        rejected=bool(views.list_rejections(database, 1)),
        find=find,
        page=page,
        more=len(found) > page * ROWS,
    )


@router.get("/sensors/{sensor_id}")
def sensor_page(request: Request, database: Database, sensor_id: Id) -> HTMLResponse:
    if not (channels := views.list_channels(database, sensor_id=sensor_id)):
        raise HTTPException(404, f"There is no sensor {sensor_id}.")
    open_alarms = alarms.list_alarms(database, site=channels[0].site, sensor=channels[0].sensor)
    findings = [alarm.finding for alarm in open_alarms if alarm.finding]
    layout = views.sensor_layout(database, sensor_id)
    return render(
        request,
        "sensor.html",
        sensor=fleet.by_sensor(channels, open_alarms)[0],
        structure=structure(layout, load_scores(database, sensor_id), findings),
        missing=views.missing_acquisitions(database, sensor_id),
    )


@router.get("/channels/{channel_id}")
def channel_page(
    request: Request,
    database: Database,
    channel_id: Id,
    last: Annotated[int | None, Query(ge=1)] = None,
) -> HTMLResponse:
    if not (found := views.list_channels(database, id=channel_id)):
        raise HTTPException(404, f"There is no channel {channel_id}.")
    [channel] = found
    layout = views.sensor_layout(database, channel.sensor_id)
    open_alarms = [
        alarm
        for alarm in alarms.list_alarms(database, site=channel.site, sensor=channel.sensor)
        if alarm.finding is None or bears_on(alarm.finding, channel.channel, layout)
    ]
    traces, trends = [], []
    if span := baseline_span(database, channel_id):
        shown = span.narrowed(span.last + 1 - last, span.last) if last else span
        findings = [alarm.finding for alarm in open_alarms if alarm.finding]
        own = [each for each in findings if each.active and channel.channel in each.channels]
        record = load_record(database, channel, shown, own)
        traces = trace_plots(record, layout, findings)
        trends = trend_plots(record)
    context = {"alarms": open_alarms, "traces": traces, "trends": trends, "last": last}
    return render(request, "channel.html", 200, channel=channel, span=span, **context)


@router.get("/alarms")
def alarms_page(request: Request, database: Database, page: Page = 1) -> HTMLResponse:
    found = alarms.list_alarms(database, closed=True, limit=page * ROWS + 1)[(page - 1) * ROWS :]
    return render(request, "alarms.html", alarms=found[:ROWS], page=page, more=len(found) > ROWS)


@router.get("/alarms/{alarm_id}")
def alarm_page(request: Request, database: Database, alarm_id: Id) -> HTMLResponse:
    return render(request, "alarm.html", evidence=load_evidence(database, alarm_id))


@router.get("/alarms/{alarm_id}/report")
def download_report(database: Database, alarm_id: Id) -> HTMLResponse:
    saved_as = {"Content-Disposition": f'attachment; filename="alarm-{alarm_id}.html"'}
    return HTMLResponse(alarm_report(database, alarm_id), headers=saved_as)


@router.get("/rejections")
def rejections_page(request: Request, database: Database, page: Page = 1) -> HTMLResponse:
    found = views.tally_rejections(database, ROWS + 1, offset=(page - 1) * ROWS)
    rows = [(row, excerpt(row.excerpt)) for row in found[:ROWS]]
    return render(request, "rejections.html", rows=rows, page=page, more=len(found) > ROWS)
