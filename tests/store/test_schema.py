import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from echowatch.errors import InputError
from echowatch.store.database import migrate
from echowatch.store.snapshots import pack_snapshot, unpack_snapshot
from echowatch.store.tables import metadata
from tests.fixtures.servers import migrated


def test_the_migrations_match_the_tables(engine):
    migrate(engine)
    with engine.connect() as connection:
        # Alembic misreads an empty default on SQLite.
        options = {"compare_server_default": engine.name != "sqlite"}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, metadata) == []


def test_a_newer_schema_is_refused(engine):
    with engine.begin() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer echowatch"):
        migrate(engine)


def test_sql_unpacks_every_kind_of_float(postgres_url):
    edges = np.array([0, 1e-45, np.inf, np.nan], "<f4").tobytes()
    packed = edges + np.random.default_rng(0).bytes(8000)
    query = text("SELECT value FROM unpack_float32(:packed) ORDER BY i")
    with migrated(postgres_url) as engine, engine.connect() as connection:
        found = connection.scalars(query, {"packed": packed}).all()
    assert found == [float(x) if np.isfinite(x) else None for x in np.frombuffer(packed, "<f4")]


def test_a_snapshot_comes_back_exactly_or_not_at_all():
    array = np.arange(12, dtype=np.complex64).reshape(3, 4).T
    packed = pack_snapshot({"array": array, "empty": np.empty((0, 2)), "x": np.float64(0.1)})
    found = unpack_snapshot(packed)
    assert np.array_equal(found["array"], array) and found["array"].flags.writeable
    assert (found["empty"].shape, found["x"]) == ((0, 2), 0.1)
    for damaged in (b"", packed[:-1], packed[:40] + b"\xff" + packed[41:]):
        with pytest.raises(InputError, match="damaged"):
            unpack_snapshot(damaged)
