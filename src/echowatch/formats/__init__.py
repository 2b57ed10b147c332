"""Readers for recordings and instrument files."""
