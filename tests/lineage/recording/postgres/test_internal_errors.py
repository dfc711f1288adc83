"""A fault in the recorder itself costs one connection's records, and never the recorder."""

from contextlib import closing

import pytest

from gateway.postgres.tracker import Opened, Tracker
from lineage.journal import Journal
from lineage.recording.batch_builder import BatchBuilder
from tests.support.dialogue import outcome, record
from tests.support.pgwire import message, query, strings


@pytest.mark.parametrize("restarts", [False, True])
def test_a_statement_that_always_fails_to_be_recorded_is_a_counted_gap(tmp_path, monkeypatch, caplog, restarts):
    def sql(_, statement):
        if "poison" in statement.sql:
            raise ValueError(statement.sql)
        return statement.sql

    def run(tracker, text, status):
        tracker.from_client(query(text))
        tracker.from_server(message("C", strings("SELECT 0")) + message("Z", status))

    monkeypatch.setattr(BatchBuilder, "sql", sql)
    with closing(Journal(tmp_path / "journal")) as journal:
        unlucky, other = (Tracker(journal, Opened("postgres", "acme", "ana", "shop")) for _ in range(2))
        run(unlucky, "SELECT 1", b"T")
        unlucky.from_client(query("SELECT poison"))
        run(other, "SELECT 2", b"I")
        unlucky.close()
    records, gaps = record(tmp_path, restarts=restarts)
    assert ([outcome(each) for each in records], gaps) == (["ok unknown 0", "ok committed 0"], 1)
    assert "ValueError in sql" in caplog.text
    assert "poison" not in caplog.text
