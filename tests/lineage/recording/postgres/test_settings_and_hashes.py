"""A record's `settings` and `parameters_hash`, from taped conversations with a real server."""

import pytest

from tests.support.dialogue import bytewise, record, sync, tape, track, whole
from tests.support.pgwire import bind, execute, parse

ASK = "SELECT current_setting('TimeZone')"
CHANGES = [
    ASK,
    f"SET TimeZone = 'Asia/Tokyo'; {ASK}",
    ASK,
    f"SET LOCAL TIME ZONE 'Europe/Oslo'; {ASK}",
    ASK,
    "BEGIN; SET timezone TO 'America/Lima'",
    ASK,
    f"ROLLBACK; {ASK}",
    f"RESET TimeZone; {ASK}",
    "DO $$ BEGIN SET TimeZone = 'Africa/Cairo'; END $$",
    ASK,
    "SET DateStyle = 'ISO'; SET search_path = \"My Schema\", public",
    ASK,
]


@pytest.mark.parametrize("restarts", [False, True])
def test_the_time_zone_is_the_one_that_the_server_used(port, tmp_path, restarts):
    taped = tape(port, CHANGES, options="-c TimeZone=Asia/Dubai")
    track(tmp_path, taped)
    asked = [each["settings"] for each in record(tmp_path, restarts=restarts)[0] if each["query"]["sql"] == ASK]
    answers = [answered for sent, answered in taped if ASK.encode() in sent]
    assert len(asked) == len(answers) == 10
    for settings, answered in zip(asked, answers, strict=True):
        zone = settings["TimeZone"].encode()
        assert len(zone).to_bytes(4) + zone in answered  # a DataRow's value
    assert asked[-1] == {
        "TimeZone": "Africa/Cairo",
        "DateStyle": "ISO, MDY",
        "IntervalStyle": "postgres",
        "search_path": '"My Schema", public',
    }


def run(*values):
    return parse("SELECT $1::text, $2::text"), bind("", *values), execute()


@pytest.mark.parametrize(("cut", "restarts"), [(whole, False), (bytewise, True)])
def test_equal_values_have_equal_hashes_however_they_are_sent(port, tmp_path, cut, restarts):
    turns = [
        sync(*run(b"hunter", b"2")),
        sync(*run(b"hunter", b"2")),
        sync(*run(b"hunte", b"r2"), *run(b"hunter", b"2")),
        sync(parse("SELECT $1::text, $2::text", "p")),
        sync(bind("p", b"hunter", b"2"), execute()),
        sync(bind("p", b"x", b"y", portal="a"), bind("p", b"hunter", b"2", portal="b"), execute("b"), execute("a")),
        sync(*run(b"hunter", b"2" * 70_000), parse("SELECT 1"), bind(), execute()),
    ]
    track(tmp_path, tape(port, turns), cut, hash_parameters=True)
    assert not any(b"hunte" in file.read_bytes() for file in (tmp_path / "journal").iterdir())
    hashes = [each["parameters_hash"] for each in record(tmp_path, restarts=restarts)[0]]
    assert [each and hashes.index(each) for each in hashes] == [0, 0, 2, 0, 0, 0, 6, None, None]


def test_nothing_is_hashed_by_default(port, tmp_path):
    track(tmp_path, tape(port, [sync(*run(b"a", b"b"))] * 2))
    assert [each["parameters_hash"] for each in record(tmp_path)[0]] == [None, None]
