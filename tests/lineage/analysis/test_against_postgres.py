"""Every case is labelled, as the test runs, from the query tree that PostgreSQL 18 resolved for it."""

import pytest

from tests.support.cases import read_cases, schema
from tests.support.oracle.judge import judge

CASES = [
    each
    for each in read_cases("everyday", "expressions", "clauses", "writes")
    if "postgres" in each.values[0].options.get("on", ["postgres"])
]


@pytest.fixture(scope="module")
def tiny(postgres18):
    with judge(postgres18, schema("tiny"), ["public", "old"]) as found:
        yield found


@pytest.mark.parametrize("case", CASES)
def test_shop(shop, case):
    assert shop.faults(case.sql, case.options.get("path")) == []


@pytest.mark.parametrize("case", list(read_cases("tiny")))
def test_tiny(tiny, case):
    assert tiny.faults(case.sql) == []


def test_every_view_of_the_engines_own_catalog(shop):
    views = shop.oracle.rows(
        "SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname IN ('pg_catalog', 'information_schema')"
    )
    assert len(views) > 100
    assert {view: faults for (view,) in views if (faults := shop.faults(f"SELECT * FROM {view}"))} == {}
