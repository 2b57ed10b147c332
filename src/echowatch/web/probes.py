"""What supervisors and Prometheus ask."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from echowatch.web.context import Caller

router = APIRouter()


@router.api_route("/healthz", methods=["GET", "HEAD"])
async def healthz() -> Response:
    return PlainTextResponse("ok\n")


@router.api_route("/readyz", methods=["GET", "HEAD"])
async def readyz(request: Request) -> Response:
    reason = request.app.state.not_ready()
    return PlainTextResponse(f"{reason or 'ready'}\n", 503 if reason else 200)


@router.get("/metrics")
def metrics(request: Request, _: Caller) -> Response:
    return Response(
        generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4
    )
