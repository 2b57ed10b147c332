"""Which database URLs can be used."""

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from echowatch.errors import InputError


def parse_database_url(url: str) -> URL:
    expected = "expected postgresql://USER:PASSWORD@HOST/NAME or sqlite:///FILE"
    try:
        parsed = make_url(url)
    except ArgumentError, ValueError:
        raise InputError(expected) from None
    backend = parsed.get_backend_name()
    if backend not in ("postgresql", "postgres", "sqlite"):
        raise InputError(expected)
    if backend == "sqlite" and parsed.database in (None, "", ":memory:"):
        raise InputError("SQLite needs a file, as in sqlite:///echowatch.db")
    # The rest of such a password would be taken for the host or the name, and so be logged.
    if backend != "sqlite" and "@" in f"{parsed.host}{parsed.database}{[*parsed.query]}":
        raise InputError("write an @ in the password as %40")
    return parsed
