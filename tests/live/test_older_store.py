"""The store is replaced by a copy that is behind, as after a failover or a restore."""

import sqlite3
from contextlib import closing

import pytest


def copy(source, target):
    with closing(sqlite3.connect(source, timeout=60)) as old, closing(sqlite3.connect(target, timeout=60)) as new:
        old.backup(new)


def insert(gateway, connection, count=1):
    for _ in range(count):
        connection.execute("INSERT INTO t VALUES (1)")
    return gateway.last_record(connection)


@pytest.fixture
def gateway(database, start_gateway):
    database.run("CREATE SCHEMA own; CREATE TABLE own.t (a int); CREATE TABLE t (a int)")
    return start_gateway(database.url)


def test_a_running_gateway_counts_the_loss_and_keeps_its_connections(gateway, tmp_path):
    store, backup = gateway.data_dir / "store.sqlite", tmp_path / "backup.sqlite"
    with gateway.connect() as early:
        early.execute("BEGIN")
        left_open = insert(gateway, early)["query_id"]
        copy(store, backup)
        early.execute("COMMIT")
    with gateway.connect() as pooled:
        pooled.execute("SET search_path = own")
        lost = insert(gateway, pooled, 18)
        copy(backup, store)
        after, next_after = insert(gateway, pooled), insert(gateway, pooled)

    status = gateway.settle()
    assert (status["relayed"], status["recorded"], status["gaps"]) == (24, 4, 20)
    assert (after["target"]["table"], after["coverage"]) == ("own.t", "complete")
    assert [each["target"]["version"] for each in (lost, after, next_after)] == [18, 1001, 1002]
    assert gateway.record(left_open)["transaction"] == "unknown"
    assert gateway.log.count('"error"') == gateway.log.count("the 20 records that it lacks") == 1


def test_a_restore_while_it_is_stopped_is_noticed_at_the_start(gateway, tmp_path):
    store, backup = gateway.data_dir / "store.sqlite", tmp_path / "backup.sqlite"
    with gateway.connect() as connection:
        insert(gateway, connection, 2)
        copy(store, backup)
        insert(gateway, connection, 20)
    gateway.stop()
    copy(backup, store)
    with gateway.start().connect() as connection:
        assert insert(gateway, connection)["target"]["version"] == 1003

    assert gateway.settle()["gaps"] == 20
    assert gateway.log.count('"error"') == gateway.log.count("the 20 records that it lacks") == 1
    assert gateway.cli("verify").returncode == 0
