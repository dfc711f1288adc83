from contextlib import closing

import httpx
import pytest

from lineage.journal import Journal
from tests.support.trino_relay import journalled, running_relay


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal")) as journal:
        yield journal


@pytest.fixture
def events(journal, tmp_path):
    return lambda: journalled(tmp_path / "journal")


@pytest.fixture
def relay(trino_server, journal):
    with running_relay(trino_server.url(), journal) as relay:
        yield relay


@pytest.fixture
def http():
    with httpx.Client(headers={"X-Trino-User": "test"}, trust_env=False, verify=False, timeout=60) as client:
        yield client
