"""Logs go to standard error: as text on a terminal, and otherwise as one JSON object a line."""

import logging
import sys

import structlog


def configure_logs(level: int = logging.INFO) -> None:
    stamps: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        # A plain traceback: the richer kinds print local variables, which hold passwords.
        structlog.processors.format_exc_info,
    ]
    renderer: structlog.typing.Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
    # Through the standard library, which carries on when the log's disk is full.
    structlog.configure(
        processors=[*stamps, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: logging.getLogger("echowatch"),
    )
    logging.getLogger("echowatch").setLevel(level)
    handler = logging.StreamHandler()
    formatter = structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=stamps)
    handler.setFormatter(formatter)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # These report, at length, failures that the daemon reports itself.
    for name in ("sqlalchemy.pool", "psycopg", "mqtt"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
