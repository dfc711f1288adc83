"""Retention in a running gateway, and what an operator sees of it. `make soak` shows that the disk stays flat."""

import re
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gateway.demo.process import free_port
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

SECOND = 1 / 86_400
REFERENCE = Path(__file__).parents[2] / "docs" / "api.md"


def test_an_old_record_goes_and_is_counted_while_its_edges_stay(database, start_gateway):
    database.run("CREATE TABLE sales (revenue integer); CREATE TABLE totals (total integer)")
    config = f"retention = {{ days = {3 * SECOND}, gone_days = {5 * SECOND} }}"
    gateway = start_gateway(
        database.url, config=config, env={"LINEAGE_OPENLINEAGE_URL": f"http://127.0.0.1:{free_port()}"}
    )
    wait_for(lambda: gateway.status()["exports"], "the export")
    with gateway.connect() as connection:
        connection.execute("INSERT INTO totals SELECT revenue FROM sales")
        path = f"/api/v1/lineage/query/{connection.info.parameter_status('lineage.query_id')}"

    wait_for(lambda: gateway.get(path, "default").status_code == 410, "the record to go")
    assert gateway.get(path, "stranger").status_code == 404
    wait_for(lambda: gateway.get(path, "default").status_code == 404, "its marker to go")
    impact = gateway.client().impact(f"column:postgres.{database.name}.public.sales.revenue")
    assert any(node["id"].endswith("public.totals.total") for node in impact["nodes"])

    families = list(text_string_to_metric_families(gateway.get("/metrics").text))
    metrics = {sample.name: sample.value for family in families for sample in family.samples}
    assert (metrics["lineage_statements_removed_total"], metrics["lineage_export_lost_total"]) == (1, 1)
    # A histogram is documented once, and not for each of its buckets, sum and count.
    names = {each.name if each.type == "histogram" else sample.name for each in families for sample in each.samples}
    assert names <= {f"lineage_{name}" for name in re.findall(r"`(\w+)", REFERENCE.read_text())}
