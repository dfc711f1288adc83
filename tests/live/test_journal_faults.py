"""A journal that is torn, damaged or full, under load."""

from contextlib import closing, contextmanager

import pytest
import trino

from lineage.journal import journal_status
from lineage.journal.buffer import Copier
from lineage.journal.files import segments
from tests.support.disks import small_disk
from tests.support.gateway import Gateway
from tests.support.load import Load
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

SMALL = "journal.max_bytes = 131072\n"


@contextmanager
def recorder_suspended(gateway):
    recorder = gateway.child("recorder")
    recorder.suspend()
    try:
        yield
    finally:
        if recorder.is_running():
            recorder.resume()


def overwrite(gateway, position, content):
    segment = [each for each in segments(gateway.settings.journal_directory) if each.start <= position][-1]
    with segment.path.open("r+b") as file:
        file.seek(position - segment.start)
        file.write(content)


def journal(gateway):
    return journal_status(gateway.settings.journal_directory)


def ask_trino(gateway, sql):
    with gateway.connect_trino() as connection:
        cursor = connection.cursor()
        return cursor.execute(sql).fetchall(), cursor.query_id


def assert_recording(gateway):
    with gateway.connect() as connection:
        connection.execute("SELECT max(amount) FROM entries")
        assert gateway.last_record(connection)["upstream_tables"] == ["public.entries"]


def test_a_damaged_segment_and_a_torn_last_frame_cost_only_their_own_statements(database, start_gateway):
    gateway = start_gateway(database.url)
    load = Load(gateway, database)
    with load.running(), recorder_suspended(gateway):
        places = [load.advance(40) and journal(gateway).end for _ in range(4)]
        gateway.kill()
    with closing(Copier(gateway.settings.journal_directory, gateway.settings.journal)) as copier:
        copier.copy()  # so that the last frame is on disk to be torn
    overwrite(gateway, places[0] + 7, b"\xff")
    overwrite(gateway, places[1], bytes(4096))
    overwrite(gateway, journal(gateway).end - 3, b"\xff" * 3)
    gateway.start()
    outcomes = load.audit(gaps=True)
    assert 0 < gateway.status()["gaps"] < 4096 // 80
    assert outcomes["committed"] > 100
    assert "part of the journal is damaged" in gateway.log
    assert_recording(gateway)


def test_a_full_journal_lets_queries_go_on_and_counts_them(database, trino_server, start_gateway):
    gateway = start_gateway(database.url, trino_server.url("reader"), config=SMALL)
    load = Load(gateway, database)
    with gateway.connect() as idler:
        idler.execute("BEGIN")
        idler.execute("INSERT INTO entries VALUES (0, 1)")
        with recorder_suspended(gateway):
            with load.running(pause=0):
                wait_for(lambda: journal(gateway).dropped > 50, "the journal to fill")
            idler.execute("SELECT 1 /* longer than the room that is left" + " ." * 2000 + "*/")
            assert idler.info.parameter_status("lineage.query_id") == ""
            idler.execute("COMMIT")
            rows, unrecorded = ask_trino(gateway, "SELECT 7" + " " * 4000)
            assert rows == [[7]]
        # No statement comes after the room does, and still nothing may stay open.
        outcomes = load.audit(gaps=True)
    assert (load.errors, outcomes["unrecorded"] > 0, outcomes["unknown"] > 0) == ([], True, True)
    assert gateway.get(f"/api/v1/lineage/query/{unrecorded}").status_code == 404
    assert gateway.record(ask_trino(gateway, "SELECT 8")[1])["status"] == "ok"
    assert_recording(gateway)


def test_a_relay_that_restarts_on_a_full_journal_settles_what_was_open(database, start_gateway):
    gateway = start_gateway(database.url, config=SMALL)
    load = Load(gateway, database)
    with closing(gateway.connect()) as idler, recorder_suspended(gateway):
        idler.execute("BEGIN; INSERT INTO entries VALUES (0, 1)")
        with load.running(pause=0):
            wait_for(lambda: journal(gateway).dropped, "the journal to fill")
        gateway.kill_child("relay")
    assert load.audit(gaps=True)["unknown"]


def test_a_full_journal_refuses_statements_if_told_to(database, trino_server, trino_schema, start_gateway):
    gateway = start_gateway(database.url, trino_server.url("reader"), config=SMALL + 'journal.on_full = "refuse"')
    load = Load(gateway, database)
    create = f"CREATE TABLE memory.{trino_schema}.t AS SELECT 1 AS a" + " " * 4000
    with load.running(pause=0):
        with recorder_suspended(gateway):
            wait_for(lambda: len(load.errors) > 10, "refusals")
            with pytest.raises(trino.exceptions.TrinoQueryError, match="journal is full"):
                ask_trino(gateway, create)
        load.advance()
    assert {error.sqlstate for error in load.errors} - {None} == {"53100"}
    assert trino_server.run(f"SHOW TABLES FROM memory.{trino_schema}") == []
    load.audit()
    assert gateway.record(ask_trino(gateway, create)[1])["transaction"] == "committed"


def test_a_full_disk_under_the_journal_and_the_store_stops_no_query(database, tmp_path):
    with small_disk(tmp_path / "data", megabytes=24) as (disk, wrapper):
        gateway = Gateway(tmp_path, database.url, config=SMALL, env={"LINEAGE_JWT_SECRET": "s" * 32}, wrapper=wrapper)
        try:
            load = Load(gateway.start(), database)
            with load.running(pause=0):
                with disk.full(gateway) as top_up:
                    wait_for(lambda: top_up() or journal_status(disk.path / "journal").dropped > 50, "a full journal")
                    load.advance()
                wait_for(lambda: gateway.status()["gaps"], "recording to go on")
                load.advance()
            assert load.audit(gaps=True)["unrecorded"]
            assert (load.errors, "restarting" in gateway.log) == ([], False)
            assert_recording(gateway)
        finally:
            gateway.close()
            print(gateway.log)
