"""Offline work on the same core as the daemon."""
