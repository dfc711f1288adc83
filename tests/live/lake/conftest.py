import pytest

from tests.support import engines
from tests.support.lake import lake_variables


@pytest.fixture(scope="session")
def lake():
    with lake_variables() as variables:
        yield engines.trino_at(variables)
