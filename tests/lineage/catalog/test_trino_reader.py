"""What the reader asks Trino, and how it logs in. A stand-in has the broken tables and the large schema."""

import json
import re
from collections import Counter

import pytest

from lineage.catalog.export import read_catalog
from lineage.catalog.history import History
from lineage.catalog.live_trino import TrinoCatalog
from lineage.catalog.settings import AnalysisSettings
from lineage.model.clock import now
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from tests.support.engines import TRINO_LOGIN, trino_token
from tests.support.trino_relay import stand_in


class Lake:
    """Like Trino, it lists a table whose metadata is broken, gives no columns for it, and fails only to DESCRIBE it."""

    def __init__(self):
        self.tables, self.broken = {"a", "b"}, set()

    def answer(self, request):
        sql = request.body.decode()
        result = self._describe(sql.split('"')[-2]) if sql.startswith("DESCRIBE") else self._list(sql)
        request.reply(json.dumps({"id": "q", "infoUri": "", "stats": {}, **result}).encode())

    def _describe(self, table):
        name = "ICEBERG_MISSING_METADATA" if table in self.tables else "TABLE_NOT_FOUND"
        return {"error": {"errorName": name, "errorType": "EXTERNAL" if table in self.tables else "USER_ERROR"}}

    def _list(self, sql):
        if "information_schema.tables" in sql:
            return _rows([[table] for table in self.tables][:51], 1)
        named = set(re.findall(r"table_name = '(.*?)'", sql))
        tables = {each for each in named or self.tables if each.partition("$")[0] in self.tables - self.broken}
        return _rows([["s", table, "column", 1, "id", "integer", None, None] for table in tables], 8)


def _rows(rows, width):
    column = {"name": "c", "type": "unknown", "typeSignature": {"rawType": "unknown", "arguments": []}}
    return {"columns": [column] * width, "data": rows}


def name(table):
    return TableName("lake", "s", table)


@pytest.fixture
def lake():
    lake = Lake()
    with stand_in(lake.answer) as lake.server:
        upstream = Upstream("trino", "trino", lake.server.url)
        lake.catalog = TrinoCatalog(upstream, History(), AnalysisSettings(catalog_wait_seconds=60), Counter())
        yield lake


def read_again(catalog, table, *, with_schema):
    if with_schema:
        catalog.mark_all_stale("lake")
    catalog.refresh("lake", [name(table)], now(), urgent=True)


def is_defined(catalog, table):
    return catalog.history.entry(name(table), now()) is not None


@pytest.mark.parametrize(("asked", "with_schema"), [("a", True), ("b", True), ("b", False)])
def test_a_table_that_cannot_be_described_is_not_taken_as_dropped(lake, asked, with_schema):
    catalog = lake.catalog
    catalog.fetch_names([name("b")])
    lake.broken.add("b")
    read_again(catalog, asked, with_schema=with_schema)
    assert (is_defined(catalog, "b"), catalog.is_unreadable(name("b"))) == (True, asked == "b")
    lake.tables.remove("b")
    read_again(catalog, asked, with_schema=with_schema)
    assert (is_defined(catalog, "b"), catalog.is_unreadable(name("b"))) == (False, False)


def test_a_broken_table_is_asked_about_until_it_is_mended(lake):
    catalog = lake.catalog
    lake.broken.add("b")
    catalog.fetch_names([name("a"), name("b")])
    assert (catalog.is_unreadable(name("b")), catalog.is_known_absent(name("b"), now())) == (True, False)
    assert catalog.failure("lake") is None
    lake.broken.clear()
    catalog.refresh("lake", [name("b")], now(), urgent=False)
    assert (is_defined(catalog, "b"), catalog.is_unreadable(name("b"))) == (True, False)


def test_a_metadata_table_outlasts_the_listings_that_lack_it(lake):
    lake.catalog.fetch_names([name("a"), name("a$snapshots")])
    read_again(lake.catalog, "a", with_schema=True)
    assert is_defined(lake.catalog, "a$snapshots")


def test_a_large_schema_is_listed_once_and_no_result_is_spooled(lake):
    lake.tables = {f"t{number}" for number in range(60)}
    lake.catalog.fetch_names([name("t1"), name("t2"), name("t3")])
    assert [b"information_schema.tables" in each.body for each in lake.server.requests] == [True, False, False, False]
    assert not any(each.headers["x-trino-query-data-encoding"] for each in lake.server.requests)
    assert not any(each.headers["x-forwarded-proto"] for each in lake.server.requests)


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "cannot be read: No such file"), ("", "one token"), ("planted\nsecond", "one token")]
)
def test_a_bad_token_file_is_named_and_never_quoted(lake, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "token").write_text(content)
    with pytest.raises(OSError, match=cause) as error:
        read_catalog(f"{lake.server.url}/lake?token_file={tmp_path}/token")
    assert "planted" not in str(error.value)


def test_trino_takes_a_password_or_a_token_over_the_plain_leg(trino_server, tmp_path):
    token = tmp_path / "token"
    by_token = f"{trino_server.url()}/tpch/tiny?token_file={token}"
    token.write_text(f"\ufeff{trino_token(email='reader@example.com')}\r\n")
    for url in (f"{trino_server.url(':'.join(TRINO_LOGIN))}/tpch/tiny", by_token):
        assert "tpch.tiny.nation" in read_catalog(url)["tables"]
    token.write_text(trino_token(email="reader@example.com", exp=1))
    for url in (f"{trino_server.url('alice:wrong')}/tpch/tiny", by_token):
        with pytest.raises(OSError, match="the login was refused"):
            read_catalog(url)
