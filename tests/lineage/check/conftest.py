from pathlib import Path

import pytest

from tests.support import engines
from tests.support.checking import Bench


@pytest.fixture(scope="package")
def shop(postgres18):
    with engines.fresh_database(postgres18) as database:
        database.run(Path(__file__).with_name("shop.sql").read_text())
        yield database


@pytest.fixture(scope="package")
def bench(shop):
    return Bench(shop.url, shop.url.rpartition("/")[2])
