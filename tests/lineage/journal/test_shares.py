"""One tenant outruns the recorder, and the others still find room."""

from contextlib import closing

import pytest

from gateway.attribution import Tenants
from gateway.postgres.tracker import Tracker
from gateway.trino import tracker as trino
from gateway.trino.submission import Submission
from lineage.capture import Opened
from lineage.journal import Journal, JournalReader, JournalSettings, Refused, journal_status, shares, writer
from tests.support.pgwire import message, query
from tests.support.trino_relay import page

ROOM = 64 * 1024
TENANTS = Tenants(logins={"busy": "busy", "quiet": "quiet"})
DONE = message("C", b"SELECT 1\0") + message("Z", b"I")


def postgres_client(journal, tenant):
    tracker = Tracker(journal, Opened("postgres", tenant, tenant, "shop"))
    tracker.from_server(message("Z", b"I"))

    def send(sql):
        tracker.from_client(query(sql))
        tracker.from_server(DONE)

    return send


def trino_client(journal, tenant):
    tracker = trino.Tracker(journal, "trino", TENANTS, lambda: 0.0)

    def send(sql):
        request = Submission([(b"x-trino-user", tenant.encode())])
        request.feed(sql.encode())
        tracker.accepted(request, page(0, "q", "QUEUED"), [])

    return send


@pytest.fixture(autouse=True)
def look_at_once(monkeypatch):
    monkeypatch.setattr(writer, "_RETRY_SECONDS", 0)
    monkeypatch.setattr(shares, "_MEASURE_SECONDS", 0)


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path, JournalSettings(ROOM))) as journal:
        yield journal


def journalled(directory):
    with closing(JournalReader(directory)) as reader:
        return b"".join(frame.payload for frames in iter(reader.read, []) for frame in frames)


def flood(send, length=100):
    for _ in range(2 * ROOM // length):
        send(f"SELECT '{'x' * length}'")


@pytest.mark.parametrize("client", [postgres_client, trino_client])
@pytest.mark.parametrize("length", [100, 1000])
def test_only_the_busy_tenant_loses_statements(tmp_path, journal, client, length, caplog):
    busy, quiet = client(journal, "busy"), client(journal, "quiet")
    quiet("SELECT 'early'")
    flood(busy, length)
    for _ in range(5):
        quiet("SELECT 'late'")
        busy("SELECT 'more'" + " " * length)

    status, written = journal_status(tmp_path), journalled(tmp_path)
    assert (written.count(b"late"), written.count(b"more")) == (5, 0)
    assert status.relayed == 2 * ROOM // length + 11
    assert status.dropped == status.relayed - written.count(b"SELECT '")
    assert caplog.messages == ["the journal is nearly full, and the tenant 'busy' has used up its share"]


def test_the_busy_tenant_is_recorded_again_once_the_recorder_has_caught_up(tmp_path, journal):
    busy, _ = postgres_client(journal, "busy"), postgres_client(journal, "quiet")
    flood(busy)
    with closing(JournalReader(tmp_path)) as reader:
        reader.erase_until(reader.end)
    busy("SELECT 'again'")
    assert (b"again" in journalled(tmp_path), journal.shares.crowded) == (True, False)


def test_a_lone_tenant_has_the_whole_journal(journal, caplog):
    flood(postgres_client(journal, "busy"))
    assert [each.partition(" (")[0] for each in caplog.messages] == ["the journal cannot grow"]


def test_under_refuse_only_the_busy_tenant_is_refused(tmp_path):
    with closing(Journal(tmp_path, JournalSettings(ROOM, on_full="refuse"))) as journal:
        busy, quiet = trino_client(journal, "busy"), trino_client(journal, "quiet")
        quiet("SELECT 'early'")
        with pytest.raises(Refused, match="its share"):
            flood(busy)
        quiet("SELECT 'late'")
    assert (b"late" in journalled(tmp_path), journal_status(tmp_path).dropped) == (True, 0)
