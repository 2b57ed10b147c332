"""The sender that runs beside an instrument."""
