"""A long statement is read in another thread: its own client waits, in order, and no other does."""

import socket
import threading
from contextlib import closing

import pytest

from gateway import offload
from lineage import capture, sqltext
from lineage.journal import Journal, JournalReader, JournalSettings
from lineage.sqltext import lexer
from tests.support.pgrelay import relay_to
from tests.support.pgwire import SSL_REQUEST, SYNC, Wire, extended, first_values, query

LONG = "SELECT 'password planted'" + " " * 600_000


class SlowMasking:
    def __init__(self, mask):
        self.begun, self.may_end = threading.Event(), threading.Event()
        self._mask = mask

    def __call__(self, *arguments):
        self.begun.set()
        assert self.may_end.wait(60)
        return self._mask(*arguments)


@pytest.fixture
def masking(monkeypatch):
    monkeypatch.setattr(sqltext, "mask_secrets", masking := SlowMasking(sqltext.mask_secrets))
    yield masking
    masking.may_end.set()


@pytest.fixture
def relay(tls_server, certificates, tmp_path):
    with (
        closing(Journal(tmp_path)) as journal,
        relay_to(tls_server.port, journal=journal, tls_certificate=certificates.gateway) as relay,
    ):
        yield relay


def sent(directory):
    with closing(JournalReader(directory)) as reader:
        frames = [frame for frames in iter(reader.read, []) for frame in frames]
    return [payload.strip().decode() for *_, kind, _, payload in frames if capture.QUERY <= kind <= capture.OVERSIZED]


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "tls"])
@pytest.mark.parametrize("long", [query(LONG), extended(LONG) + SYNC], ids=["simple", "extended"])
def test_others_go_on_and_what_is_pipelined_keeps_its_order(relay, masking, certificates, tmp_path, tls, long):
    client = relay.wire()
    if tls:
        assert client.send(SSL_REQUEST).read(1) == b"S"
        client = Wire(certificates.client_context().wrap_socket(client.sock, server_hostname="127.0.0.1"))
    with client.log_in(), relay.wire().log_in() as other:
        client.send(long, query("SELECT 2"))
        assert masking.begun.wait(60)
        assert other.ask("SELECT 1") == ["1"]
        client.send(query("SELECT 3"))
        masking.may_end.set()
        client.send(long, long)
        answers = [value for _ in range(5) for value in first_values(client.until())]
    assert answers == ["password planted", "2", "3", "password planted", "password planted"]
    assert sent(tmp_path) == ["SELECT 1", "SELECT '***'", "SELECT 2", "SELECT 3", "SELECT '***'", "SELECT '***'"]


def test_a_very_long_one_is_read_in_another_process_which_may_die(relay, masking, tmp_path):
    masking.may_end.set()
    padding = " " * offload.LONG_BYTES
    with relay.wire().log_in() as client:
        assert client.ask(LONG + padding) == ["password planted"]
        for helper in offload._idle:
            helper.kill()
        assert client.ask(f"SELECT 1; {padding} SELECT 2") == ["1", "2"]
    assert not masking.begun.is_set()
    assert [" ".join(text.split()) for text in sent(tmp_path)] == ["SELECT '***'", "SELECT 1; SELECT 2"]


def test_a_client_that_finishes_writing_meanwhile_gets_its_reply(relay, masking):
    with relay.wire().log_in() as client:
        client.send(query(LONG)).sock.shutdown(socket.SHUT_WR)
        assert masking.begun.wait(60)
        masking.may_end.set()
        assert first_values(client.until_closed()) == ["password planted"]


def test_a_stop_meanwhile_neither_runs_nor_records_it(relay, masking, tmp_path):
    with relay.wire().log_in() as client:
        client.send(query(LONG))
        assert masking.begun.wait(60)
        relay.stop(0).result()
        masking.may_end.set()
        assert client.fatal()[0] == "57P01"
    assert sent(tmp_path) == []


def test_one_with_too_many_tokens_runs_and_is_journalled_by_its_size(relay, tmp_path, monkeypatch):
    monkeypatch.setattr(lexer, "MAX_TOKENS", 1)
    with relay.wire().log_in() as client:
        assert client.ask(LONG) == ["password planted"]
    assert sent(tmp_path) == [str(len(query(LONG)) - 1)]


def test_one_that_the_journal_cannot_hold_is_refused_if_so_configured(tls_server, tmp_path):
    with (
        closing(Journal(tmp_path, JournalSettings(max_bytes=1 << 16, on_full="refuse"))) as journal,
        relay_to(tls_server.port, journal=journal) as relay,
        relay.wire().log_in() as client,
    ):
        assert client.send(query(LONG)).fatal()[0] == "53100"
