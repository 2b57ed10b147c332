"""A template as a response, with what every page shows."""

import time

from fastapi import Request
from fastapi.responses import HTMLResponse

from echowatch.study.report.rendering import environment


def render(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    page = environment("echowatch.web").get_template(template)
    visitor = getattr(request.state, "visitor", None)
    common = {
        "path": request.url.path,
        "visitor": visitor,
        "problem": visitor and request.app.state.not_ready(),
        "raised": getattr(request.state, "raised", {}),
        "now": time.time(),
    }
    return HTMLResponse(page.render(common | context), status)
