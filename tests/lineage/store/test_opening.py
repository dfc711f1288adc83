"""Locations, migrations, and a store that is away."""

import sqlite3
import stat
from contextlib import closing

import pytest

from gateway.demo.process import free_port
from lineage.database import sqlite
from lineage.store import StoreError, StoreUnavailable, open_store
from lineage.store.migrations import MIGRATIONS, StoreOutdated, migrate
from tests.support.stores import EVERYONE, Site, shape


def add_column(tx):
    tx.script("ALTER TABLE losses ADD COLUMN remark TEXT;")


def test_a_migration_runs_once_and_older_releases_then_refuse_the_store(site, gateway):
    name = gateway.run(shape(["sales"]))
    for _ in range(2):
        migrate(gateway.store.database, (*MIGRATIONS, add_column))
    assert gateway.record(name)["query_id"] == name
    message = f"schema version {len(MIGRATIONS) + 1} .* only up to {len(MIGRATIONS)}: upgrade"
    with pytest.raises(StoreError, match=message):
        site.open()
    with pytest.raises(StoreError, match=message):
        gateway.run(shape(["sales"]))


def test_a_failed_migration_leaves_nothing(site, gateway):
    with pytest.raises(StoreError, match="remark"):
        migrate(gateway.store.database, (*MIGRATIONS, add_column, add_column))
    site.open()
    migrate(gateway.store.database, (*MIGRATIONS, add_column))


def test_an_upgrade_reports_each_step_and_can_be_stopped_or_left_to_another(tmp_path):
    def stop(step):
        if "(texts)" in step:
            raise StoreUnavailable("stopped")

    path, steps = tmp_path / "store.sqlite", []
    with closing(sqlite.SqliteDatabase(path)) as database:
        migrate(database, MIGRATIONS[:1], progress=steps.append)
    assert steps == []
    with pytest.raises(StoreUnavailable, match="stopped"):
        open_store(path, progress=stop)
    with pytest.raises(StoreOutdated, match="schema version 1"):
        open_store(path, upgrade=False)
    open_store(path, progress=steps.append).close()
    total = len(steps) - 1
    assert (steps[1], steps[-1]) == (f"step 1 of {total} (plain names)", f"step {total} of {total} (saving)")
    open_store(path, upgrade=False).close()


def test_a_sqlite_store_is_private_and_has_a_url(tmp_path):
    path = tmp_path / "new" / "store.sqlite"
    open_store(f"sqlite:///{path}").close()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_bad_location_gives_one_line_without_the_password(tmp_path, store_database):
    (tmp_path / "text").write_text("not a database, " * 100)
    cases = {
        str(tmp_path / "text"): "not a database",
        str(tmp_path / "text" / "below"): "cannot create the store",
        "mysql://me:hunter2@127.0.0.1/db": "postgresql:// URL",
        "postgresql://me:hunter2@127.0.0.1:port/db": "not a valid",
        f"postgresql://me:hunter2@127.0.0.1:{free_port()}/db": "127.0.0.1",
        store_database.server.url(store_database.name, "postgres", "hunter2"): "password authentication failed",
    }
    for location, cause in cases.items():
        with pytest.raises(StoreError, match=cause) as raised:
            open_store(location)
        assert "hunter2" not in str(raised.value)
        assert "\n" not in str(raised.value)


def test_a_locked_file_fails_a_write_that_can_be_retried_and_no_read(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_BUSY_SECONDS", 0.01)
    with Site(tmp_path / "store.sqlite") as site, closing(sqlite3.connect(site.location)) as other:
        gateway = site.gateway()
        name, execution = gateway.run(shape(["a"])), gateway.execution(shape(["b"]))
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match="locked"):
            gateway.write(execution)
        assert site.open().record(EVERYONE, name)
        other.rollback()
        assert gateway.record(*gateway.write(execution))


def test_the_store_reconnects_when_the_server_ends_its_sessions(database):
    end_sessions = (
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity"
        " WHERE datname = current_database() AND application_name = 'lineage-gateway store'"
    )
    with Site(database.url) as site:
        gateway = site.gateway()
        name = gateway.run(shape(["a"]))
        database.run(end_sessions)
        with pytest.raises(StoreUnavailable), gateway.store.database.write() as tx:
            tx.run("DELETE FROM executions")
            database.run(end_sessions)
        assert gateway.record(name)
        assert gateway.record(gateway.run(shape(["b"])))
