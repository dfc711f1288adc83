"""Versions that functions and triggers make. Their writes may not have happened, so they never hide a source."""

from lineage.model.execution import Viewer
from tests.support.stores import dataset, parents, shape, sources

LOAD = shape(into="raw")


def write(table, operation="insert", reads=(), via="work"):
    entry = {"table": f"public.{table}", "dataset": dataset(table), "operation": operation, "column_lineage": []}
    return entry | {"upstream_datasets": [*map(dataset, reads)]} | ({"inferred": True, "via": via} if via else {})


def call(*writes, reads=()):
    return shape(reads, kind="write", writes=list(writes))


def pinned(version):
    return [(each["dataset"].rpartition(".")[2], each["version"]) for each in version["parents"]]


def test_a_function_makes_an_inferred_version_and_its_statement_keeps_what_it_read(gateway):
    gateway.run(LOAD)
    record = gateway.record(gateway.run(call(write("mart", reads=["raw"]), reads=["raw", "rates"]), rows=0))
    [version] = gateway.versions("mart")
    assert (version["inferred"], version["query_id"], pinned(version)) == (True, record["query_id"], [("raw", 1)])
    assert (record["target"], record["writes"][0]["version"]) == (None, 1)
    assert parents(record) == {"raw": 1, "rates": 0}
    assert "inferred" not in gateway.versions("raw")[0]


def test_a_version_that_a_statement_also_names_is_not_inferred(gateway):
    gateway.run(call(write("raw")))
    gateway.transaction(call(write("raw")), LOAD)
    assert [each.get("inferred") for each in gateway.versions("raw")] == [None, True]


def test_an_inferred_truncate_keeps_what_the_table_held(gateway):
    first = gateway.run(shape(["old"], "mart"))
    gateway.run(call(write("mart", "truncate"), write("mart", reads=["raw"]), reads=["raw"]))
    assert pinned(gateway.versions("mart")[0]) == [("mart", 1), ("raw", 0)]
    assert sources(gateway.versions("mart")[0]) == {"old": (0, 0), "raw": (0, 0)}
    reader = gateway.run(shape(["mart"]))
    assert reader in [each["query_id"] for each in gateway.record(first)["downstream_consumers"]]


def test_a_procedure_passes_sources_from_one_of_its_writes_to_the_next(gateway):
    gateway.run(LOAD)
    gateway.run(call(write("mart", reads=["staging"]), write("staging", reads=["raw"]), reads=["raw", "staging"]))
    assert pinned(gateway.versions("mart")[0]) == [("staging", 1)]
    assert sources(gateway.versions("mart")[0]) == {"raw": (1, 1)}
    assert gateway.store.verify().differences == []


def test_a_trigger_reads_the_rows_from_before_and_after_its_statement(gateway):
    gateway.run(LOAD)
    writes = [write("raw", "update", ["raw"], via=None), write("audit", reads=["raw"])]
    update = gateway.record(gateway.run(shape(["raw"], "raw", "update", writes=writes)))
    assert pinned(gateway.versions("audit")[0]) == [("raw", 1), ("raw", 2)]
    assert (update["parents"], sources(update)) == ([], {"raw": (2, 2)})
    assert [each["version"] for each in update["writes"]] == [2, 1]


def test_a_count_of_no_rows_speaks_only_for_the_stated_write(gateway):
    writes = [write("raw", "delete", via=None), write("raw", "update"), write("log")]
    gateway.run(shape(into="raw", operation="delete", writes=writes), rows=0)
    for table in ("raw", "log"):
        [version] = gateway.store.versions(Viewer("*"), dataset(table))["versions"]
        assert version["inferred"]
