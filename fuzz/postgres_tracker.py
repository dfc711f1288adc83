"""Whatever the two sides send, the bytes pass unchanged but for the query id, and every statement is accounted for.

A journal that refuses may also close the connection, and must do so before it goes on with anything unrecorded.
"""

import re

from fuzz.tape import Tape
from gateway.postgres import summaries
from gateway.postgres.tracker import MustClose, Opened, Tracker
from tests.support.pgwire import SYNC, bind, describe, execute, extended, message, parse, query, strings

TEXTS = (
    *("SELECT a FROM t", "INSERT INTO t VALUES (1); SELECT 2; COMMIT", "", "BEGIN", "COMMIT", "ROLLBACK"),
    *("SAVEPOINT s", "ROLLBACK TO s", "RELEASE s", "PREPARE p AS SELECT 1", "EXECUTE p", "DEALLOCATE p", "DISCARD ALL"),
    *("DECLARE p CURSOR WITH HOLD FOR SELECT 1", "FETCH p", "CLOSE p", "SET search_path = s", "COPY t FROM STDIN"),
    "SELECT set_config('lineage.note', $1, true)",
)
NAMES = ("", "p")
CLIENT = [
    *map(query, TEXTS),
    *(parse(text, name) for text in TEXTS for name in NAMES),
    *(bind(name, b"x", portal=portal) for name in NAMES for portal in NAMES),
    *(each for name in NAMES for each in (describe("P", name), describe("S", name), execute(name), execute(name, 1))),
    *(message("C", strings(kind + name)) for kind in "SP" for name in NAMES),
    *(message(kind) for kind in "SHdcfF"),
    *(bind(name) + execute() + SYNC for name in NAMES),
    *(extended(text) + SYNC for text in TEXTS[:4]),
]
TAGS = ("SELECT 1", "INSERT 0 1", "BEGIN", "COMMIT", "ROLLBACK", "PREPARE TRANSACTION")
SERVER = [
    *(message(kind) for kind in "123nsIGHdctDNV"),
    *(message("C", strings(tag)) for tag in TAGS),
    *(message("C", strings(tag)) + message("Z", status) for tag in TAGS for status in (b"I", b"T")),
    message("1") + message("2") + message("C", strings(TAGS[0])) + message("Z", b"I"),
    *(message("Z", status) for status in (b"I", b"T", b"E")),
    *(message("E", strings(f"C{code}", "P30", "")) for code in ("22012", "42601")),
    message("T", b"\0\1a\0" + bytes(18)),
    *(message("S", strings(*pair)) for pair in (("client_encoding", "LATIN1"), ("search_path", "s"))),
    message("S", strings("standard_conforming_strings", "off")),
]
_OUR_ID = re.compile(rb"S\0\0\0[\x16-\x40]lineage\.query_id\0[-\w]*\0")


def check(data):
    for refuses in (False, True):
        summaries.clear_cache()
        tape = Tape(refuses)
        tracker = Tracker(tape, Opened("postgres", "acme", "ana", "shop"))
        _converse(tracker, tape, data)
        tracker.close()
        tape.check_recording(frames_a_batch=len(data) % 5 + 1)


def _converse(tracker, tape, data):
    received = answered = b""
    for from_server, piece in _traffic(tape, data):
        answered += piece if from_server else b""
        try:
            if from_server:
                received += tracker.from_server(piece)
            else:
                assert tracker.from_client(piece) == piece
        except MustClose as closing:
            assert tape.refuses, "only on_full = refuse may close a connection"
            assert answered.startswith(_OUR_ID.sub(b"", received + closing.followed))
            assert from_server or not closing.followed
            return
        assert not (tape.refuses and (tape.dropped or tracker._piping)), "it goes on although something is unrecorded"
    assert _OUR_ID.sub(b"", received) + tracker._stream.take_unread() == answered


def _traffic(tape, data):
    """Each step is two bytes: what happens, and to which message."""
    for step, choice in zip(data[::2], data[1::2], strict=False):
        messages = SERVER if step & 1 else CLIENT
        sent = messages[choice % len(messages)]
        if step > 250:
            tape.full = not tape.full
        elif step > 240:
            at = choice % len(sent)
            sent = sent[:at] + data[:1] + sent[at + 1 :]
        cut = step >> 2 if step & 2 else 0
        for piece in filter(None, (sent[:cut], sent[cut:])):
            yield step & 1, piece
