import pytest

from lineage.store import open_store
from tests.support.engines import fresh_database
from tests.support.graph import Traffic


@pytest.fixture(scope="session")
def graph_database(postgres15):
    with fresh_database(postgres15) as database:
        yield database


@pytest.fixture(params=["sqlite", "postgres"])
def traffic(request, tmp_path):
    location = tmp_path / "store.sqlite"
    if request.param == "postgres":
        database = request.getfixturevalue("graph_database")
        database.run("DROP SCHEMA IF EXISTS lineage_store CASCADE")
        location = database.url
    with open_store(location, shared="etl") as store:
        yield Traffic(store)
