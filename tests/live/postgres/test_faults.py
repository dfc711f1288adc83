"""Faults that other PostgreSQL proxies have shipped. Those that need one driver, or TLS, are with its tests."""

import struct

import pytest

from tests.support.pgwire import (
    COPY_DONE,
    FLUSH,
    GSSENC_REQUEST,
    SYNC,
    TERMINATE,
    Wire,
    bind,
    cancel_request,
    describe,
    error_fields,
    execute,
    extended,
    first_values,
    message,
    parse,
    query,
    startup,
    types,
)
from tests.support.waiting import wait_for

SALES, NOTES = "SELECT id FROM sales", "SELECT id FROM notes"
ALL_SALES, NO_NOTES = "ok committed 25 sales", "ok committed 0 notes"
SLEEP = "SELECT pg_sleep(60) FROM sales"
CANCELLED = "error rolled_back 57014 sales"


def fall_asleep(shop, wire):
    asleep = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'"
    wire.send(query(SLEEP))
    wait_for(lambda: shop.database.run(asleep, [wire.connection.info.backend_pid]))


def sqlstate(messages):
    return error_fields(dict(messages)["E"])["C"]


def test_fault_02_a_flush_is_answered_and_a_failed_parse_keeps_the_old_statement(shop):
    with shop.wire() as wire:
        assert types(wire.send(parse(SALES, "s"), describe("S", "s"), FLUSH).until("T")) == "1tT"
        assert sqlstate(wire.send(parse(NOTES, "s"), parse(NOTES, "skipped"), SYNC).until()) == "42P05"
        assert len(first_values(wire.send(bind("s"), execute(), SYNC).until())) == 25
    assert shop.outcomes() == ["error rolled_back 42P05 notes", ALL_SALES]


def test_fault_03_a_client_that_opens_with_gssenc_goes_on_to_log_in(shop):
    with Wire.to(shop.port).send(GSSENC_REQUEST) as wire:
        assert wire.read(1) == b"N"
        assert b"SCRAM-SHA-256" in wire.send(startup()).read_message()[1]


def test_fault_04_a_sync_during_copy_owes_no_ready_for_query(shop):
    with shop.wire() as wire:
        wire.send(query("COPY notes (id) FROM STDIN")).until("G")
        assert types(wire.send(SYNC, message("d", b"1\n"), SYNC, FLUSH, COPY_DONE).until()) == "CZ"
        assert len(wire.ask(SALES)) == 25
    assert shop.outcomes() == ["ok committed 1 >notes", ALL_SALES]


def test_fault_05_copy_in_the_extended_protocol_has_two_syncs_and_one_answer(shop):
    with shop.wire() as wire:
        for row in (b"1\n", b"2\n"):
            wire.send(extended("COPY notes (id) FROM STDIN"), SYNC).until("G")
            assert types(wire.send(message("d", row), COPY_DONE, SYNC).until()) == "CZ"
        assert wire.ask(NOTES) == ["1", "2"]
    assert shop.outcomes() == ["ok committed 1 >notes", "ok committed 1 >notes", "ok committed 2 notes"]


@pytest.mark.parametrize("protocol", ["simple", "extended"])
def test_fault_06_copy_fails_while_the_client_is_still_sending(shop, protocol):
    sql, end = "COPY notes (id) FROM STDIN", b"" if protocol == "simple" else SYNC
    with shop.wire() as wire:
        wire.send(extended(sql) + SYNC if end else query(sql)).until("G")
        assert sqlstate(wire.send(message("d", b"no number\n")).until("E")) == "22P02"
        assert types(wire.send(message("d", b"2\n"), COPY_DONE, end).until()) == "Z"
        assert wire.ask(NOTES) == []
    assert shop.outcomes() == ["error rolled_back 22P02 >notes", NO_NOTES]


def test_fault_07_a_simple_and_an_extended_query_in_one_packet(shop):
    with shop.wire() as wire:
        wire.send(query(NOTES), extended(SALES), SYNC, query(NOTES))
        assert [len(first_values(wire.until())) for _ in range(3)] == [0, 25, 0]
    assert shop.outcomes() == [NO_NOTES, ALL_SALES, NO_NOTES]


def test_fault_09_a_cancel_reaches_its_own_backend_only(shop):
    with shop.wire() as one, shop.wire() as other:
        fall_asleep(shop, one)
        fall_asleep(shop, other)
        other.connection.cancel()
        assert sqlstate(other.until()) == "57014"
        assert [item["status"] for item in shop.listed()] == ["running", "error"]
        one.connection.cancel_safe()
        assert sqlstate(one.until()) == "57014"
    assert shop.outcomes() == [CANCELLED, CANCELLED]


def test_fault_10_results_after_a_cancel_are_not_shifted(shop):
    with shop.wire() as wire:
        fall_asleep(shop, wire)
        wire.connection.cancel()
        wire.until()
        assert (wire.ask(NOTES), len(wire.ask(SALES))) == ([], 25)
    assert shop.outcomes() == [CANCELLED, NO_NOTES, ALL_SALES]


def test_fault_11_terminate_on_the_cancel_socket(shop):
    with shop.wire() as wire:
        request = cancel_request(struct.pack("!II", wire.connection.info.backend_pid, 0))
        with Wire.to(shop.port).send(request, TERMINATE) as canceller:
            assert canceller.until_closed() == []
        assert len(wire.ask(SALES)) == 25


def test_fault_13_short_and_long_cancel_keys_side_by_side(shop):
    with shop.wire(max_protocol_version="3.0") as old, shop.wire(max_protocol_version="3.2") as new:
        assert new.connection.pgconn.full_protocol_version == {15: 30000, 18: 30002}[shop.version]
        for wire in (old, new):
            fall_asleep(shop, wire)
            wire.connection.cancel_safe()
            assert sqlstate(wire.until()) == "57014"
    assert shop.outcomes() == [CANCELLED, CANCELLED]


def test_fault_15_each_error_in_a_pipeline_lands_on_its_own_query(shop):
    with shop.wire() as wire:
        wire.send(extended("SELECT 1 / 0"), extended(SALES), SYNC, extended(NOTES), SYNC)
        wire.send(extended("SELECT 'x'::int"), SYNC)
        assert [types(wire.until()) for _ in range(3)] == ["1EZ", "12TCZ", "EZ"]
    assert shop.outcomes() == [
        "error rolled_back 22012",
        "skipped rolled_back sales",
        NO_NOTES,
        "error rolled_back 22P02",
    ]


def test_fault_17_sql_and_protocol_statements_share_their_names(shop):
    with shop.wire() as wire:
        wire.send(parse(SALES, "s"), SYNC).until()
        assert len(wire.ask("EXECUTE s")) == 25
        wire.ask(f"DEALLOCATE s; PREPARE s AS {NOTES}")
        assert types(wire.send(bind("s"), execute(), SYNC).until()) == "2CZ"
    assert shop.outcomes() == [ALL_SALES, NO_NOTES]


@pytest.mark.parametrize("may_leave_a_gap", [True])
@pytest.mark.parametrize("length", [0, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF])
def test_fault_19_a_false_length_ends_that_connection_only(shop, length):
    with shop.wire() as other, shop.wire() as wire:
        assert "Z" not in types(wire.send(b"Q", length.to_bytes(4), b"SELECT 1\0").until_closed())
        assert len(other.ask(SALES)) == 25
    assert shop.outcomes() == [ALL_SALES]


def test_fault_20_the_query_id_never_lands_inside_a_message(shop):
    """The server flushes at each 8 kB, so each of these descriptions reaches the gateway in pieces."""
    wide = f"SELECT {', '.join(f'id AS column_{n:050}' for n in range(400))} FROM sales WHERE id = 1"
    with shop.wire() as wire:
        wire.send((query(wide) + extended(wide) + SYNC) * 10)
        replies = [wire.until() for _ in range(20)]
    assert [types(reply) for reply in replies] == ["TDCZ", "12TDCZ"] * 10
    assert len({dict(reply)["T"] for reply in replies}) == 1
    assert [dict(reply)["S"].split(b"\0")[1].decode() for reply in replies] == [i["query_id"] for i in shop.listed()]


def test_fault_21_an_error_is_not_held_until_sync(shop):
    with shop.wire() as wire:
        assert sqlstate(wire.send(extended("SELECT 1 / 0"), FLUSH).until("E")) == "22012"
        assert types(wire.send(SYNC).until()) == "Z"
    assert shop.outcomes() == ["error rolled_back 22012"]


def test_fault_22_notifications_reach_an_idle_listener(shop):
    with shop.connect() as connection:
        connection.execute("LISTEN news")
        shop.database.run("NOTIFY news, 'hello'")
        assert [notify.payload for notify in connection.notifies(timeout=60, stop_after=1)] == ["hello"]
        connection.execute(SALES)
    assert shop.outcomes() == [ALL_SALES]
