"""The application, assembled."""

import asyncio
from collections.abc import Awaitable, Callable

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.staticfiles import StaticFiles
from prometheus_client import CollectorRegistry
from sqlalchemy import Engine

from echowatch.settings.service import Http
from echowatch.web import api, pages, probes, sign_in
from echowatch.web.context import MOST_READERS
from echowatch.web.failures import EXPECTED, respond
from echowatch.web.guard import SAFETY_HEADERS, identify, screen
from echowatch.web.sessions import Sessions


def create_app(
    engine: Engine, http: Http, registry: CollectorRegistry, not_ready: Callable[[], str | None]
) -> FastAPI:
    """`not_ready` says why the daemon cannot store readings, if it cannot. It must not block."""
    # FastAPI's own documentation pages load their scripts from the internet.
    app = FastAPI(openapi_url=None, exception_handlers=dict.fromkeys(EXPECTED, respond))
    app.state.engine = engine
    app.state.http = http
    app.state.registry = registry
    app.state.not_ready = not_ready
    app.state.sessions = Sessions(http)
    app.state.turns = asyncio.Semaphore(MOST_READERS)
    app.middleware("http")(_guard)
    app.include_router(probes.router)
    app.include_router(sign_in.router)
    app.include_router(api.router, dependencies=[Depends(identify)])
    app.include_router(pages.router, dependencies=[Depends(identify)])
    app.mount("/static/plots", StaticFiles(packages=[("echowatch.study.report", "static")]))
    app.mount("/static", StaticFiles(packages=[("echowatch.web", "static")]))
    return app


async def _guard(request: Request, handle: Callable[[Request], Awaitable[Response]]) -> Response:
    try:
        screen(request, request.app.state.http)
    except HTTPException as refusal:
        response = await respond(request, refusal)
    else:
        response = await handle(request)
    response.headers.update(SAFETY_HEADERS)
    # Static files have a tag, which makes asking again cheap.
    response.headers["Cache-Control"] = "no-cache" if "etag" in response.headers else "no-store"
    return response
