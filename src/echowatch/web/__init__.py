"""The JSON API and the operator pages."""
