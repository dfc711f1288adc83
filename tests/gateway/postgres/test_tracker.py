"""What the client is told, and what happens when the tracker or the journal cannot keep up."""

import random
import re
from contextlib import closing
from itertools import permutations

import pytest

from gateway.postgres import requests, summaries
from gateway.postgres.tracker import Opened, Tracker
from lineage.journal import Journal
from tests.support.dialogue import bytewise, outcome, record, track
from tests.support.pgwire import FLUSH, SYNC, extended, message, query, strings

IDLE, IN_TRANSACTION = message("Z", b"I"), message("Z", b"T")
PREPARED = message("1") + message("2") + message("n")
OPENED = Opened("postgres", "acme", "postgres", "postgres")


def done(tag):
    return message("C", strings(tag))


def marked(received):
    """The client's bytes, with `<id>` for each reported id."""
    return re.sub(rb"S\0\0\0.lineage\.query_id\0q-\w+\0", b"<id>", received, flags=re.DOTALL)


def test_the_id_comes_just_before_ready_and_finds_the_last_statement(tmp_path):
    replies = done("SELECT 0") + done("SELECT 0") + done("SET")
    received = track(tmp_path, [(query("select 1; select 2; set a.b = 1"), replies + IDLE)], bytewise)
    assert marked(received) == replies + b"<id>" + IDLE
    assert record(tmp_path)[0][1]["query_id"].encode() in received


def test_after_a_flush_without_sync_the_id_comes_before_the_completion(tmp_path):
    received = track(tmp_path, [(extended("select 1") + FLUSH, PREPARED + done("SELECT 0")), (SYNC, IDLE)], bytewise)
    assert marked(received) == PREPARED + b"<id>" + done("SELECT 0") + IDLE


@pytest.mark.parametrize("sql", ["commit", "show all", "select version()", "select * from pg_catalog.pg_class", ""])
def test_session_and_catalog_statements_leave_the_id_alone(tmp_path, sql):
    replies = (done("X") if sql else message("I")) + IDLE
    assert track(tmp_path, [(query(sql), replies)]) == replies


def test_a_huge_error_passes_whole_and_only_its_code_is_kept(tmp_path):
    error = message("E", strings("SERROR", "C22P02", "M" + "planted" * 100_000, ""))
    in_pieces = lambda data: [data[start : start + 65536] for start in range(0, len(data), 65536)]  # noqa: E731
    assert marked(track(tmp_path, [(query("select 1"), error + IDLE)], in_pieces)) == error + b"<id>" + IDLE
    assert outcome(record(tmp_path)[0][0]) == "error rolled_back 22P02"


def test_a_message_past_the_size_limit_is_relayed_and_its_record_says_why_it_is_opaque(tmp_path, monkeypatch):
    monkeypatch.setattr(requests, "MAX_STATEMENT_BYTES", 100_000)
    track(tmp_path, [(query(f"select '{'x' * 200_000}'"), done("SELECT 1") + IDLE)])
    ((found,), _) = record(tmp_path)
    assert (outcome(found), found["gaps"][0]["code"]) == ("ok committed 1", "statement_too_long")


def test_a_tracker_that_loses_its_place_becomes_a_pipe_and_counts_a_gap(tmp_path):
    taped = [(query("select 1"), message("?", b"strange") + IDLE), (query("select 2"), done("SELECT 1") + IDLE)]
    assert track(tmp_path, taped, bytewise) == b"".join(answered for _, answered in taped)
    records, gaps = record(tmp_path)
    assert ([outcome(each) for each in records], gaps) == (["unknown unknown"], 1)


@pytest.mark.parametrize("seed", range(10))
def test_no_damage_to_the_traffic_makes_the_tracker_raise_or_alter_a_byte(tmp_path, seed):
    rng = random.Random(seed)
    sides = [query("select 1") + extended("select 2") + SYNC, done("SELECT 0") + IDLE + PREPARED + done("X") + IDLE]
    with closing(Journal(tmp_path / "journal")) as journal:
        for _ in range(100):
            sent, answered = (bytes(rng.randrange(256) if rng.random() < 0.02 else b for b in side) for side in sides)
            tracker = Tracker(journal, OPENED, report_id=False)
            assert tracker.from_client(sent) == sent
            assert answered.startswith(tracker.from_server(answered))
            tracker.close()
    assert all(each["transaction"] != "open" for each in record(tmp_path)[0])


def test_a_rollback_that_finds_no_room_never_reads_as_a_commit(tmp_path, monkeypatch):
    with closing(Journal(tmp_path / "journal")) as journal:
        tracker = Tracker(journal, OPENED)

        def ask(sql, replies):
            tracker.from_client(query(sql))
            return tracker.from_server(replies)

        ask("begin; delete from t", done("BEGIN") + done("DELETE 1") + IN_TRANSACTION)
        with monkeypatch.context() as full:
            full.setattr(journal, "_limit", 0)
            full.setattr(journal, "_rotate", lambda _: False)
            ask("rollback", done("ROLLBACK") + IDLE)
            assert b"lineage.query_id\0\0" in ask("select 1", done("SELECT 1") + IDLE), "the old id is withdrawn"
        ask("select 2", done("SELECT 1") + IDLE)
    records, gaps = record(tmp_path)
    assert ([outcome(each) for each in records], gaps) == (["ok unknown", "ok unknown 1", "ok committed 1"], 2)


def test_a_new_relay_settles_what_the_last_one_left_in_flight(tmp_path):
    track(tmp_path, [(query("delete from t"), b"")], close=False)
    assert outcome(record(tmp_path, restarts=True)[0][0]) == "running open"
    (tmp_path / "store.sqlite").unlink()
    Journal(tmp_path / "journal").close()
    assert outcome(record(tmp_path, restarts=True)[0][0]) == "unknown unknown"


@pytest.mark.parametrize("order", [1, -1])
def test_texts_that_differ_in_a_digit_of_a_name_each_get_their_own_id_or_none(tmp_path, order):
    summaries.clear_cache()
    for table, reported in [("t1", b""), ("t2", b"<id>")][::order] * 2:
        sql = f"WITH t1 AS (SELECT * FROM pg_class) SELECT * FROM {table}"
        received = track(tmp_path, [(b"", IDLE), (query(sql), done("SELECT 0") + IDLE)])
        assert marked(received) == IDLE + done("SELECT 0") + reported + IDLE


def test_texts_that_differ_in_a_number_are_read_once():
    summaries.clear_cache()
    _, summary = summaries.read(b"SELECT version FROM t1 WHERE id = 17", backslash=False)
    assert summaries.cached(b"SELECT version FROM t1 WHERE id = 42") is summary


def test_texts_that_differ_in_their_strings_and_comments_are_read_once():
    summaries.clear_cache()
    text = b"/*user_question='%b'*/ SELECT a FROM t WHERE b = '%b' -- %b"
    _, summary = summaries.read(text % (b"How do I set a.b?", b"Ada", b"one"), backslash=False)
    assert summaries.cached(text % (b"Why" * 5000, b"", b"it's another")) is summary
    for contents in permutations([b"password: x", b"y", b"z"]):
        assert summaries.cached(text % contents) is None


def test_a_new_label_in_set_config_is_read_once_and_another_setting_is_still_masked():
    summaries.clear_cache()
    text = b"SELECT set_config('%b', '%b', false)"
    _, summary = summaries.read(text % (b"lineage.note", b"one"), backslash=False)
    assert summaries.cached(text % (b"lineage.user_question", b"another")) is summary
    assert summaries.read(text % (b"app.jwt", b"abc"), backslash=False)[0] == text % (b"app.jwt", b"***")
