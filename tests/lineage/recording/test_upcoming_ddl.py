import pytest

from lineage.model.names import TableName
from lineage.recording.resolution.upcoming_ddl import may_touch


@pytest.mark.parametrize(
    ("ddl", "touches"),
    [
        ("ALTER TABLE public.Sales ADD x int", True),
        ('drop table a, "sales"', True),
        ("ALTER TABLE other RENAME TO sales", True),
        ("CREATE OR REPLACE VIEW sales AS SELECT ?", True),
        ("DROP SCHEMA public CASCADE", True),
        ("DO ?", True),
        ("CREATE TABLE copy AS SELECT * FROM sales", False),
        ("CREATE TABLE copy (LIKE sales)", False),
        ("DROP TABLE public.sales_2025", False),
    ],
)
def test_which_ddl_may_touch_a_table(ddl, touches):
    assert may_touch(ddl, TableName("shop", "public", "sales")) is touches
