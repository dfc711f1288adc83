"""Versions from real statements, where the order of events is easy to get wrong."""

import pytest

from tests.support.engines import fresh_database, unique_name
from tests.support.gateway import running_gateway


@pytest.fixture(scope="module")
def gateway(postgres15, tmp_path_factory):
    with (
        fresh_database(postgres15) as database,
        running_gateway(tmp_path_factory.mktemp("gw"), database.url) as gateway,
    ):
        yield gateway


@pytest.fixture
def run(gateway):
    """Runs statements in a new schema where `raw` has one version, and gives the last one's record."""

    def run(*statements, on=0):
        for sql in statements:
            connections[on].execute(sql)
        return gateway.last_record(connections[on])

    schema = unique_name()
    with (
        gateway.connect(options=f"-c search_path={schema}") as one,
        gateway.connect(options=f"-c search_path={schema}") as other,
    ):
        connections = one, other
        tables = [f"CREATE TABLE {name} (id int)" for name in ("raw", "mart", "log")]
        run(f"CREATE SCHEMA {schema}", *tables, "INSERT INTO raw VALUES (1)")
        yield run


def lineage(record):
    """Parents as `table@version`, with `?` if concurrent, and sources as `table:first-last`."""
    parents = [f"{each['dataset']}@{each['version']}{'?' * ('concurrent' in each)}" for each in record["parents"]]
    sources = [f"{each['dataset']}:{each['first']}-{each['last']}" for each in record["source_lineage"]]
    return " ".join(text.rpartition(".")[2] for text in (*parents, *sources))


LOAD = "INSERT INTO raw VALUES (2)"
BUILD = "INSERT INTO mart SELECT id FROM raw"
SAVE, RESTORE = "CREATE TEMP TABLE w AS TABLE mart", "INSERT INTO mart TABLE w"
CASES = {
    "append": ([BUILD, LOAD, BUILD], "mart@1 raw@2 raw:1-2"),
    "truncate, then insert": ([BUILD, LOAD, "TRUNCATE mart", BUILD], "raw@2 raw:2-2"),
    "no row changed": ([BUILD, "DELETE FROM mart WHERE false", "TABLE mart"], "mart@1 raw:1-1"),
    "a truncate rolled back": (
        [BUILD, LOAD, "BEGIN; SAVEPOINT s; TRUNCATE mart; ROLLBACK TO s", BUILD, "COMMIT"],
        "mart@1 raw@2 raw:1-2",
    ),
    "made with no data": (
        ["CREATE TABLE t AS TABLE raw WITH NO DATA", LOAD, "INSERT INTO t TABLE raw"],
        "raw@2 raw:2-2",
    ),
    "two writes in one statement": (
        [BUILD, LOAD, f"WITH kept AS (INSERT INTO log TABLE mart) {BUILD}"],
        "mart@1 raw@2 raw:1-2",
    ),
    "a temporary copy": (["CREATE TEMP TABLE w AS TABLE raw", LOAD, "INSERT INTO mart TABLE w"], "raw@1 raw:1-1"),
    "a temporary copy of its own writes": (
        [f"BEGIN; {LOAD}; CREATE TEMP TABLE w AS TABLE raw; COMMIT", "TABLE w"],
        "raw@2 raw:2-2",
    ),
    "a temporary copy beside its table": (
        ["CREATE TEMP TABLE w AS TABLE raw", LOAD, "TABLE w UNION TABLE raw"],
        "raw@2 raw:2-2",
    ),
    "restored from a copy": ([BUILD, SAVE, "TRUNCATE mart", RESTORE], "mart@1 raw:1-1"),
    "restored in one transaction": ([BUILD, "BEGIN", SAVE, "TRUNCATE mart", RESTORE, "COMMIT"], "mart@1 raw:1-1"),
}


@pytest.mark.parametrize(("statements", "expected"), CASES.values(), ids=CASES)
def test_parents_and_sources(run, statements, expected):
    assert lineage(run(*statements)) == expected


def test_a_commit_after_the_snapshot_is_not_read_and_is_not_concurrent(gateway, run):
    run("BEGIN ISOLATION LEVEL REPEATABLE READ", "SELECT 1")
    load = run(LOAD, on=1)["query_id"]
    assert lineage(run("TABLE raw")) == "raw@1 raw:1-1"
    assert lineage(run(BUILD, "COMMIT")) == "raw@1 raw:1-1"
    assert gateway.record(load)["downstream_consumers"] == []


def test_an_unknown_dataset_gets_suggestions(gateway, run):
    dataset = run("TABLE raw")["sources"][0]["dataset"]
    reply = gateway.get("/api/v1/lineage/versions", dataset=dataset.split(".", 2)[2])
    assert (reply.status_code, reply.json()["suggestions"][0]) == (404, dataset)
