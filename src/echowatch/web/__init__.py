"""The daemon's HTTP interface: probes, metrics, the JSON API and the pages."""

from echowatch.web.app import create_app

__all__ = ["create_app"]
