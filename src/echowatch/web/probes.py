"""What supervisors and Prometheus ask."""

from anyio import CapacityLimiter, to_thread
from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from echowatch.web.context import Caller

router = APIRouter()


# These two run on the event loop: a stalled database may hold every worker thread.
@router.api_route("/healthz", methods=["GET", "HEAD"])
async def healthz() -> Response:
    return PlainTextResponse("ok\n")


@router.api_route("/readyz", methods=["GET", "HEAD"])
async def readyz(request: Request) -> Response:
    reason = request.app.state.not_ready()
    return PlainTextResponse(f"{reason or 'ready'}\n", 503 if reason else 200)


@router.get("/metrics")
async def metrics(request: Request, _: Caller) -> Response:
    # A thread of its own, for the same reason.
    text = await to_thread.run_sync(
        generate_latest, request.app.state.registry, limiter=CapacityLimiter(1)
    )
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
