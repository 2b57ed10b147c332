import pytest

from tests.fixtures.browser import served
from tests.fixtures.servers import migrated


@pytest.fixture
def store(sqlite_url):
    with migrated(sqlite_url) as engine:
        yield engine


@pytest.fixture
def client(store):
    with served(store) as client:
        yield client
