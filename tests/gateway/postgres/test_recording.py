"""What the relay does differently with a journal."""

import gc
import tracemalloc
from contextlib import ExitStack, closing

import pytest

from lineage.journal import Journal
from lineage.journal.settings import JournalSettings
from tests.support.pgrelay import relay_to
from tests.support.pgwire import SYNC, extended, first_values, query, startup, types


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path, JournalSettings(max_bytes=256 * 1024, on_full="refuse"))) as journal:
        yield journal


@pytest.mark.parametrize("report", [True, False])
def test_a_query_sent_with_the_startup_packet_has_its_id_reported_unless_that_is_off(tls_server, journal, report):
    with (
        relay_to(tls_server.port, journal=journal, report_query_id=report) as relay,
        relay.wire().send(startup(), query("SELECT 7")) as client,
    ):
        client.until("Z")
        reply = client.until("Z")
    assert (first_values(reply), "S" in dict(reply)) == (["7"], report)


def test_a_full_journal_that_refuses_keeps_the_statement_from_the_server(scripted, journal):
    with relay_to(scripted.port, journal=journal) as relay, scripted.session(relay) as (client, server):
        client.send(*(query(f"SELECT '{'x' * 1000}'") for _ in range(400)))
        assert client.fatal()[0] == "53100"
        assert len(server.until_closed()) < 256


def test_stopping_lets_a_whole_pipeline_finish(tls_server, journal):
    with relay_to(tls_server.port, journal=journal) as relay, relay.wire().log_in() as client:
        client.send(query("SELECT 1"), extended("SELECT pg_sleep(0.2)"), SYNC, query("SELECT 3")).until("Z")
        relay.stop(60)
        assert types(client.until_closed()) == "12TDCZTDCZE"


def test_an_idle_connection_holds_a_few_kilobytes_whatever_it_has_carried(tls_server, journal):
    with relay_to(tls_server.port, journal=journal) as relay, ExitStack() as stack:
        stack.enter_context(relay.wire()).log_in().ask("SELECT 1")
        tracemalloc.start()
        stack.callback(tracemalloc.stop)
        for _ in range(20):
            stack.enter_context(relay.wire()).log_in().ask("SELECT repeat('x', 200000)")
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] / 20 < 50_000
