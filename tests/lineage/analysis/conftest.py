import pytest

from tests.support.cases import schema
from tests.support.oracle.judge import judge


@pytest.fixture(scope="session")
def shop(postgres18):
    with judge(postgres18, schema("shop_postgres"), ["shop", "analytics", "legacy"]) as found:
        yield found
