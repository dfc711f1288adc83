import pytest

from tests.support.exporting import Recorded
from tests.support.kafka import MockKafka
from tests.support.stores import Site


@pytest.fixture
def recorded(tmp_path):
    with Site(str(tmp_path / "store.sqlite")) as site:
        yield Recorded(site)


@pytest.fixture
def kafka():
    with MockKafka() as kafka:
        yield kafka
