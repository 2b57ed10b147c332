"""The running service: wiring, lifecycle, ingest and notification."""
