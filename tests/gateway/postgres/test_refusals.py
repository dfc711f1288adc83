"""Under `on_full = "refuse"`, whatever the server runs has a record. The server's own table is the judge."""

import asyncio
import random
import struct
from contextlib import closing, contextmanager, suppress

import asyncpg
import pytest

from gateway.postgres import requests
from lineage import capture
from lineage.journal import Journal, JournalReader, JournalSettings, journal_status
from tests.support.pgrelay import relay_to
from tests.support.pgwire import SYNC, Wire, bind, execute, extended, message, parse, query, startup, types

pytestmark = pytest.mark.drill

MALFORMED_BIND = message("B", b"no terminator")
PG_BACKEND_PID = 2026  # the function's OID


def insert(marker):
    return f"INSERT INTO ran VALUES ('<{marker}>')"


class Refusing:
    def __init__(self, direct, journal, directory, relay):
        self.relay, self._direct, self._journal, self._directory = relay, direct, journal, directory

    @contextmanager
    def full(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(self._journal, "_limit", 0)
            patch.setattr(self._journal, "_rotate", lambda _: False)
            yield

    def frames(self):
        with closing(JournalReader(self._directory)) as reader:
            return [frame for frames in iter(reader.read, []) for frame in frames]

    def ran(self):
        """The markers that were inserted, each of which must be in the journal."""
        markers, journalled = self._direct.ask("TABLE ran"), b"".join(frame.payload for frame in self.frames())
        assert [marker for marker in markers if marker.encode() not in journalled] == []
        assert journal_status(self._directory).dropped == 0
        return markers


@pytest.fixture
def refusing(tls_server, tmp_path):
    with (
        Wire.to(tls_server.port).log_in() as direct,
        closing(Journal(tmp_path, JournalSettings(on_full="refuse"))) as journal,
        relay_to(tls_server.port, journal=journal) as relay,
    ):
        direct.ask("DROP TABLE IF EXISTS ran; CREATE TABLE ran (marker text)")
        yield Refusing(direct, journal, tmp_path, relay)


def test_a_typo_on_a_full_journal_opens_no_way_for_what_follows(refusing):
    async def run():
        connection = await asyncpg.connect(host="127.0.0.1", port=refusing.relay.port, user="postgres")
        with refusing.full():
            for sql in ("SELEC 1", insert(1), insert(2)):
                with pytest.raises((asyncpg.PostgresError, asyncpg.InterfaceError)):
                    await connection.fetch(sql)
        assert connection.is_closed()

    asyncio.run(run())
    assert refusing.ran() == []


def test_replies_before_a_refusal_still_reach_the_client(refusing):
    with refusing.relay.wire().log_in() as client, refusing.full():
        answer = client.send(parse("SELECT 1", "p"), parse("SELEC 1"), SYNC).until_closed()
    assert types(answer) == "1EE"
    assert (b"C42601" in answer[1][1], b"C53100" in answer[2][1]) == (True, True)


@pytest.mark.parametrize("strange", [MALFORMED_BIND, message("P", b"x"), message("?")])
def test_a_connection_that_cannot_be_followed_is_closed(refusing, strange):
    with refusing.relay.wire().log_in() as client:
        client.ask(insert(1))
        code, text = client.send(strange, SYNC, query(insert(2))).fatal()
    assert (code, "on_full" in text, refusing.ran()) == ("08P01", True, ["<1>"])


def test_so_is_one_whose_server_cannot_be_followed(scripted, tmp_path):
    with (
        closing(Journal(tmp_path, JournalSettings(on_full="refuse"))) as journal,
        relay_to(scripted.port, journal=journal) as relay,
        scripted.session(relay) as (client, server),
    ):
        server.send(message("?"))
        assert client.fatal()[0] == "08P01"


def test_a_statement_hidden_behind_an_empty_one_of_its_name_is_journalled_or_refused(refusing):
    disguised = parse("", "p") + SYNC + bind("p") + execute() + SYNC
    with refusing.relay.wire().log_in() as client:
        client.send(parse(insert(1), "p"), SYNC).until()
        client.send(disguised).until("C")
        client.until()
        with refusing.full():
            assert client.send(disguised).fatal()[0] == "53100"
    assert refusing.ran() == ["<1>"]


@pytest.mark.parametrize("failing", [execute("c"), parse("SELECT 1") + bind(portal="c")], ids=["skipped", "rebound"])
def test_a_portal_that_outlives_an_error_is_recorded_when_it_runs(refusing, failing):
    with refusing.relay.wire().log_in() as client:
        client.ask("BEGIN")
        client.send(parse(insert(1), "p"), bind("p", portal="c"), SYNC).until()
        client.ask("SAVEPOINT s")
        client.send(extended("SELECT 1/0"), failing, SYNC).until()
        client.ask("ROLLBACK TO s")
        client.send(execute("c"), SYNC).until()
        client.ask("COMMIT")
    assert refusing.ran() == ["<1>"]
    assert [frame.payload for frame in refusing.frames() if frame.statements][-2] == insert(1).encode()


def test_a_query_too_long_to_count_is_refused_and_a_prepared_statement_as_long_is_not(refusing, monkeypatch):
    monkeypatch.setattr(requests, "MAX_STATEMENT_BYTES", 100_000)
    with refusing.relay.wire().log_in() as client:
        assert types(client.send(extended("SELECT 1" + " " * 200_000), SYNC).until()) == "12TDCZ"
        assert client.send(query(f"SELECT 1; {' ' * 200_000} {insert(1)}")).fatal()[0] == "54000"
    assert refusing.ran() == []


def test_a_function_call_without_sql_has_a_record(refusing):
    with refusing.relay.wire().log_in() as client:
        for oid, answer in ((PG_BACKEND_PID, "VZ"), (1, "EZ")):
            assert types(client.send(message("F", struct.pack("!IHHH", oid, 0, 0, 0))).until()) == answer
    kinds = [frame.kind for frame in refusing.frames() if capture.QUERY <= frame.kind < capture.READY]
    assert kinds == [capture.EXECUTE, capture.COMPLETED, capture.EXECUTE, capture.FAILED]


def test_a_replication_connection_is_refused_only_if_it_can_run_sql(refusing):
    with refusing.relay.wire().send(startup(replication="database")) as logical:
        assert logical.fatal()[0] == "0A000"
    with refusing.relay.wire().log_in(replication="true") as physical:
        assert physical.ask("IDENTIFY_SYSTEM")


@pytest.mark.parametrize("seed", range(3))
def test_no_traffic_runs_a_statement_unrecorded_whenever_the_journal_fills(refusing, seed):
    rng = random.Random(seed)

    def packet():
        sql, name, portal = insert(rng.random()), rng.choice(["", "p"]), rng.choice(["", "c"])
        choices = [extended(sql), parse(sql, name), parse("", name), parse("SELEC", name), SYNC]
        choices += [bind(name, portal=portal), execute(portal), bind(name) + execute()]
        choices += [SYNC + query(sql), SYNC + query(f"PREPARE p AS {sql}")]
        return b"".join(rng.choices([*choices, MALFORMED_BIND], [6] * len(choices) + [1], k=rng.randrange(1, 6)))

    def converse(client):
        for _ in range(rng.randrange(1, 5)):
            client.send(packet(), SYNC, query("SHOW server_version"))
            while client.until("C")[-1][1] != b"SHOW\0":
                pass

    for _ in range(30):
        with refusing.relay.wire().log_in() as client, suppress(EOFError, ConnectionError):
            converse(client)
            with refusing.full():
                client.send(packet(), SYNC).until()
                converse(client)
    assert refusing.ran()
