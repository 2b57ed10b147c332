"""A template as a response, with what every page shows."""

import time

from fastapi import Request
from fastapi.responses import HTMLResponse
from prometheus_client import CollectorRegistry

from echowatch.study.report.rendering import environment

LATE_S = 300


def render(request: Request, template: str, status: int = 200, **context: object) -> HTMLResponse:
    page = environment("echowatch.web").get_template(template)
    visitor = getattr(request.state, "visitor", None)
    common = {
        "path": request.url.path,
        "visitor": visitor,
        "problem": visitor and request.app.state.not_ready(),
        "raised": getattr(request.state, "raised", {}),
        "late": _late_receivers(request.app.state.registry) if visitor else {},
        "now": time.time(),
    }
    return HTMLResponse(page.render(common | context), status)


def _late_receivers(registry: CollectorRegistry) -> dict[str, float]:
    """From the metric, since the outbox also holds notices for receivers that have been removed."""
    families = registry.restricted_registry(["echowatch_outbox_oldest_seconds"]).collect()
    samples = (sample for family in families for sample in family.samples)
    return {s.labels["receiver"]: s.value for s in samples if s.value > LATE_S}
