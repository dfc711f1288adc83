import pytest

from tests.support.engines import fresh_database
from tests.support.stores import Site


@pytest.fixture(scope="package")
def store_database(postgres15):
    with fresh_database(postgres15) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgres"])
def site(request, tmp_path):
    """An empty store's location, on each engine."""
    location = str(tmp_path / "store.sqlite")
    if request.param == "postgres":
        database = request.getfixturevalue("store_database")
        database.run("DROP SCHEMA IF EXISTS lineage_store CASCADE")
        location = database.url
    with Site(location) as site:
        yield site


@pytest.fixture
def gateway(site):
    return site.gateway()
