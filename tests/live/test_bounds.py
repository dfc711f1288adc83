"""Huge statements and long transactions, in a running gateway."""

import tracemalloc
from contextlib import closing

from gateway.postgres.tracker import Opened, Tracker
from lineage.catalog.settings import AnalysisSettings
from lineage.journal import Journal, JournalReader
from lineage.recording.interpreter import Interpreter
from lineage.recording.settings import RecorderSettings
from lineage.store import open_store
from tests.support.dialogue import UPSTREAMS
from tests.support.pgwire import message, query


def test_very_long_sql_is_cut_and_says_so_and_its_lineage_is_that_of_all_of_it(database, start_gateway):
    database.run("CREATE TABLE notes (body text); CREATE TABLE late (word text)")
    gateway = start_gateway(database.url)
    sql = f"INSERT INTO notes SELECT '{'é' * 300_000}' || word FROM late"
    note = f"… [cut from {len(sql):,} characters]"
    with gateway.connect() as connection:
        connection.execute(sql)
        record = gateway.last_record(connection)
        connection.execute("SELECT 1")
        assert gateway.last_record(connection)["query"] == {"sql": "SELECT 1", "dialect": "postgres"}

    cut = {"dialect": "postgres", "truncated": True, "full_length": len(sql)}
    assert record["query"] == {"sql": sql[:100_000] + note, **cut}
    assert (record["upstream_tables"], record["coverage"]) == (["public.late"], "complete")
    assert gateway.queries(kind="write")[0]["query"] == {"sql": sql[:10_000] + note, **cut}
    assert f"only the start of its {len(sql):,} characters" in gateway.cli("show", record["query_id"]).stdout
    compared = gateway.get("/api/v1/lineage/diff", a=record["query_id"], b=record["query_id"])
    assert "sql_truncated" in compared.text
    broken = gateway.client().check("ALTER TABLE late DROP word")["breaks"]
    assert [each["query_id"] for each in broken] == [record["query_id"]]


def peak_memory(directory, statements):
    """Of a recorder that takes one transaction, and is given at most 512 kB of the journal for each batch."""
    with closing(Journal(directory)) as journal:
        tracker = Tracker(journal, Opened("postgres", "acme", "postgres", "postgres", {}))
        tracker.from_server(message("Z", b"I"))
        for sql in ("BEGIN", *statements, "COMMIT"):
            tracker.from_client(query(sql))
            tag = sql if sql in ("BEGIN", "COMMIT") else "INSERT 0 1"
            tracker.from_server(message("C", tag.encode() + b"\0") + message("Z", b"I" if sql == "COMMIT" else b"T"))
    with closing(open_store(directory / "store.sqlite")) as store, closing(JournalReader(directory)) as reader:
        settings = RecorderSettings(), AnalysisSettings(parse_sql=False)
        interpreter = Interpreter(reader, store.attach(reader.id), UPSTREAMS, *settings)
        tracemalloc.start()
        try:
            for frames in iter(reader.read, []):
                for frame in frames:
                    interpreter.handle(frame)
                store.write(reader.id, batch := interpreter.batch(frames[-1].time))
                for execution in batch.executions:
                    execution.stored = True
            assert store.counters(reader.id)["coverage_opaque"] == len(statements)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()


def test_the_recorder_does_not_hold_the_statements_of_a_long_transaction(tmp_path):
    statements = [f"INSERT INTO t VALUES ('{'x' * 4000}')"] * 3000 + [f"INSERT INTO t VALUES ('{'x' * 10**6}')"] * 10
    assert peak_memory(tmp_path, statements) < 10 * 2**20  # The texts are 22 MB.
