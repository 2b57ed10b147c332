"""Each expected failure as a status and a sentence: on a page for people, in JSON for programs."""

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException

from echowatch.errors import InputError
from echowatch.store.alarms_model import UnknownAlarm, WrongState
from echowatch.store.alarms_text import sentence
from echowatch.store.database import cause
from echowatch.web.guard import wants_page
from echowatch.web.rendering import render

log = structlog.get_logger()

EXPECTED = (HTTPException, RequestValidationError, InputError, DBAPIError, TimeoutError)


async def respond(request: Request, error: Exception) -> Response:
    status, detail = _explain(error)
    headers = error.headers if isinstance(error, HTTPException) else None
    # Under a refused host name, a page's styles would be refused too.
    if wants_page(request) and status != 421:
        page = render(request, "failure.html", status, detail=detail, passing=status == 503)
        page.headers.update(headers or {})
        return page
    return JSONResponse({"detail": detail}, status, headers)


def _explain(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            first = error.errors()[0]
            if first["loc"][0] == "path":
                return 404, "There is nothing at this address."
            return 422, f"{'.'.join(map(str, first['loc']))!a}: {first['msg']}."
        case UnknownAlarm():
            return 404, sentence(str(error))
        case WrongState():
            return 409, sentence(str(error))
        case InputError():
            return 422, sentence(str(error))
        case _:
            log.warning("a request could not use the database", cause=cause(error))
            return 503, "The database is not answering."
