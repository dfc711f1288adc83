"""Every page of docs/guides is followed, against the demo's database and the gateway that the first guide starts."""

import asyncio
from contextlib import closing
from pathlib import Path

import pytest

from gateway.demo.postgres import postgres_binaries, start_postgres
from gateway.demo.process import free_port
from gateway.demo.traffic import create_shop
from tests.support.guides import Reader, steps

GUIDES = Path(__file__).parents[2] / "docs" / "guides"
FIRST = GUIDES / "first-gateway.md"


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    """The guides name their database and logins, so they get a server of their own."""
    with start_postgres(15, password="postgres") as server:
        asyncio.run(create_shop(server))
        addresses = {shown: f"127.0.0.1:{free_port()}" for shown in ("127.0.0.1:6543", "127.0.0.1:8000")}
        addresses["db:5432"] = f"{server.host}:{server.port}"
        with closing(Reader(tmp_path_factory.mktemp("guides"), addresses, postgres_binaries(15))) as reader:
            reader.follow(FIRST.read_text())
            yield reader


@pytest.mark.parametrize("page", sorted(set(GUIDES.glob("*.md")) - {FIRST}), ids=lambda page: page.stem)
def test_a_guide_can_be_followed(reader, page):
    assert any(step.expected for step in steps(page.read_text())), "a guide should show what its reader will see"
    reader.follow(page.read_text())


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nfalse\ntrue\n```", "failed"),
        ("```console\n$ false\n```", "failed"),
        ("```console\n$ echo a; echo b\nb\na\n```", "did not print"),
        ("```python\nprint(1)\n```\n```text\n2\n```", "did not print"),
    ],
)
def test_a_wrong_guide_is_noticed(reader, page, complaint):
    with pytest.raises(AssertionError, match=complaint):
        reader.follow(page)
