import pytest
from trino.exceptions import TrinoUserError

from tests.support.waiting import wait_for


def test_nested_views_are_steps_in_the_record_and_in_the_graph(trino_server, trino_schema, start_gateway):
    where, schema = {"catalog": "memory", "schema": trino_schema}, f"trino.memory.{trino_schema}"
    trino_server.run("CREATE TABLE sales AS SELECT 5 AS revenue, 0 AS cost", **where)
    trino_server.run("CREATE VIEW cents AS SELECT revenue * 100 AS amount, cost FROM sales", **where)
    trino_server.run("CREATE VIEW totals AS SELECT sum(amount) AS total FROM cents", **where)
    gateway = start_gateway(trino=trino_server.url("test"), config="analysis.catalog_wait_seconds = 60")
    with gateway.connect_trino(**where) as connection:
        read, failed = connection.cursor(), connection.cursor()
        read.execute("SELECT total FROM totals").fetchall()
        with pytest.raises(TrinoUserError) as error:
            failed.execute("SELECT amount / cost FROM cents").fetchall()
        with pytest.raises(TrinoUserError) as refused:
            failed.execute("SELECT *, typo FROM cents").fetchall()
    as_written = gateway.record(refused.value.query_id)
    assert (as_written["upstream_tables"], "revenue" in str(as_written)) == ([f"{trino_schema}.cents"], False)
    assert gateway.record(error.value.query_id)["upstream_tables"] == [f"{trino_schema}.sales"]
    [output] = gateway.record(read.query_id)["column_lineage"]
    assert output["through"] == [
        {"dataset": f"{schema}.totals", "column": "total", "expression": "sum(amount)"},
        {"dataset": f"{schema}.cents", "column": "amount", "expression": "(revenue * ?)"},
    ]
    assert gateway.record(error.value.query_id)["error_name"] == "division_by_zero"

    def edges():
        graph = gateway.get("/api/v1/lineage/provenance", node=f"column:{schema}.totals.total").json()
        return {(edge["from"], edge["to"]) for edge in graph.get("edges", ())}

    first_step = (f"column:{schema}.sales.revenue", f"column:{schema}.cents.amount")
    wait_for(lambda: first_step in edges(), "the views' definitions")
