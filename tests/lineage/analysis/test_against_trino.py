"""Trino checks that its cases are valid and names their outputs. PostgreSQL labels those that both engines run."""

import re

import pytest

from lineage import Catalog, analyze
from lineage.sqltext import statements
from tests.support.cases import read_cases, schema, summary
from tests.support.engines import unique_name
from tests.support.oracle.compare import differences

SCHEMAS = ("shop", "analytics", "legacy")
SHARED = [each for each in read_cases("everyday") if "on" not in each.values[0].options]


class Shop:
    """The shop's schemas under names of their own, since other tests share the server."""

    def __init__(self, connection):
        self.cursor = connection.cursor()
        self.prefix = unique_name() + "_"

    def run(self, sql):
        renamed = re.sub(rf'(?i)\b({"|".join(SCHEMAS)})\b(?="?\.| CASCADE|$)', rf"{self.prefix}\1", sql)
        return self.cursor.execute(renamed).fetchall()

    def catalog(self):
        where = f"WHERE starts_with(table_schema, '{self.prefix}')"
        name = f"'memory.' || replace(table_schema, '{self.prefix}') || '.' || table_name"
        tables, views = {}, {}
        for table, column, data_type in self.run(
            f"SELECT {name}, column_name, data_type FROM information_schema.columns {where} ORDER BY ordinal_position"
        ):
            tables.setdefault(table, {})[column] = data_type
        for view, sql in self.run(f"SELECT {name}, view_definition FROM information_schema.views {where}"):
            views[view] = {"sql": sql.replace(self.prefix, ""), "columns": tables.pop(view)}
        return Catalog.from_dict({"tables": tables, "views": views})

    def output_names(self, sql):
        self.run(f"PREPARE probe FROM {sql}")
        return [row[0].lower() for row in self.run("DESCRIBE OUTPUT probe")]


@pytest.fixture(scope="module")
def trino_shop(trino_server):
    with trino_server.connect(catalog="memory") as connection:
        shop = Shop(connection)
        for statement in filter(str.strip, schema("shop_trino").split(";\n")):
            shop.run(statement)
        shop.run(f"USE memory.{shop.prefix}shop")
        yield shop
        for name in SCHEMAS:
            shop.run(f"DROP SCHEMA {name} CASCADE")


@pytest.fixture(scope="module")
def on_trino(trino_shop):
    catalog = trino_shop.catalog()
    return lambda sql: analyze(sql, "trino", catalog, "memory", ["shop"])


@pytest.mark.parametrize("case", list(read_cases("trino")))
def test_trinos_own_syntax(trino_shop, on_trino, case):
    names = trino_shop.output_names(case.sql)
    analysis = on_trino(case.sql)
    assert summary(analysis.to_dict()) == case.expected
    assert summary(on_trino(statements(case.sql, "trino")[0].form.neutral).to_dict()) == case.expected
    assert [column.name or f"_col{at}" for at, column in enumerate(analysis.result)] == names


@pytest.mark.parametrize("case", SHARED)
def test_same_lineage_as_on_postgres(shop, on_trino, case):
    analysis = on_trino(case.sql).to_dict()
    assert analysis["gaps"] == []
    assert list(differences(analysis, shop.oracle.label(case.sql, ["shop"]), str.lower)) == []
