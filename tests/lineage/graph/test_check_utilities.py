"""`check` names the statements whose relations the analysis does not look up."""

from types import SimpleNamespace

import pytest

from lineage.catalog.entries import Entry, schema_name
from lineage.check.checker import Checker
from lineage.check.values import Job, StartingCatalog
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.model.upstream import Upstream
from lineage.service.check_traffic import TrafficCheck
from lineage.store.traffic import Traffic
from tests.support.graph import ACME

WITH_COLUMN = {"VACUUM ANALYZE a (x)", "EXPLAIN SELECT x FROM a"}
WITH_TABLE = {"LOCK TABLE a", "VACUUM public.A", *WITH_COLUMN}


@pytest.mark.parametrize(
    ("migration", "expected"),
    [
        ("DROP TABLE a", WITH_TABLE),
        ("ALTER TABLE a RENAME TO c", WITH_TABLE),
        ("ALTER TABLE a DROP x", WITH_COLUMN),
        ("ALTER TABLE a ADD y int", set()),
    ],
)
def test_those_that_mention_a_lost_name_are_blind_spots(traffic, migration, expected):
    sent = {traffic.run(sql): sql for sql in (*WITH_TABLE, "LOCK b", "VACUUM", "SET search_path = a")}
    traffic.flush()
    upstream, name = Upstream("postgres", "postgres", ""), TableName("shop", "public", "a")
    table = Relation(name=name, kind="table", columns={"id": "integer", "x": "integer"})
    catalog = StartingCatalog({schema_name("shop", "public"): Entry(), name: Entry(table)}, {}, ("public",), True)
    checker = Checker(Job(migration, upstream, "shop", ("public",), catalog), lambda name: {})
    run = TrafficCheck(traffic.store.database, Traffic(ACME, None), upstream, "shop", lambda login: ("public",))
    in_process = SimpleNamespace(judge=lambda statements: [*map(checker.judge, statements)])
    run.judge_all(in_process, checker.apply(lambda line: None).concern)
    assert {sent[spot.query_id] for spot in run.blind_spots if spot.code == "not_resolved"} == expected
