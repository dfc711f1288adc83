"""Where `affected` starts in the graph, when the corrected table has changed since the fix."""

import pytest

from lineage.graph.settings import GraphSettings
from lineage.service.affected import affected
from lineage.store.graph.reader import Reader
from lineage.store.graph.visibility import Visibility
from tests.support.graph import ACME, SHOP


def ask(traffic, fix):
    traffic.flush()
    with traffic.store.database.read() as tx:
        reader = Reader(tx, Visibility(ACME, sees_unused=True), GraphSettings(), traffic.now())
        return affected(reader, ACME, fix, since=0, limit=100, cursor=None)


@pytest.mark.parametrize("correction", ["UPDATE a SET x = 1", "DELETE FROM a WHERE id = 1"])
def test_renames_after_the_fix_are_followed(traffic, correction):
    traffic.define("a")
    traffic.define_view("copy", "SELECT x FROM a", "x", kind="materialized_view")
    traffic.flush()
    fix = traffic.run(correction)
    before = ask(traffic, fix)
    traffic.rename("a", "first")
    traffic.run("ALTER TABLE first RENAME x TO y", ("rename_column", "first", "y", "x"))
    traffic.rename("first", "second")
    after = ask(traffic, fix)
    assert after["datasets"] == before["datasets"] == [f"{SHOP}.copy"]
    assert after["blind_spots"] == before["blind_spots"]


def test_a_table_that_the_graph_has_lost_is_a_blind_spot(traffic):
    fix = traffic.run("UPDATE a SET x = 1")
    assert "not_in_graph" not in [spot["code"] for spot in ask(traffic, fix)["blind_spots"]]
    with traffic.store.database.write() as tx:
        tx.run("DELETE FROM graph_nodes")
    [spot] = [each for each in ask(traffic, fix)["blind_spots"] if each["code"] == "not_in_graph"]
    assert f"{SHOP}.a.x" in spot["detail"]
