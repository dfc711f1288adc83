"""What a real server said, through tracker, journal and store. Outcomes read `status transaction rows code`."""

import random

import pytest

from tests.support.dialogue import Turn, bytewise, outcome, record, sync, tape, track
from tests.support.pgwire import COPY_DONE, FLUSH, SYNC, bind, describe, execute, extended, message, parse, query

INSERT, FIVE, DIVIDE = "insert into t values (1), (2)", "select generate_series(1, 5)", "select 1/0"
DUPLICATES = "insert into d values (1), (1)"
ROW = message("d", b"1\n")
KEPT, UNDONE, SKIPPED = "ok committed", "ok rolled_back", "skipped rolled_back"
DIVIDED = "error rolled_back 22012"


def run(name, **options):
    return bind(name) + execute(**options)


SCENARIOS = {
    "simple query": ([FIVE], [(FIVE, f"{KEPT} 5")]),
    "the same query again, as a lone exchange": (
        ["select 1/1", "select 1/2", DIVIDE, "begin", "select 1/3", "rollback"],
        [
            ("select 1/1", f"{KEPT} 1"),
            ("select 1/2", f"{KEPT} 1"),
            (DIVIDE, DIVIDED),
            ("begin", UNDONE),
            ("select 1/3", f"{UNDONE} 1"),
            ("rollback", UNDONE),
        ],
    ),
    "a prepared statement again, as a lone exchange": (
        [
            sync(parse("select 1/$1", "p"), parse(INSERT, "q")),
            *(sync(bind("p", value), describe(), execute()) for value in (b"1", b"0")),
            *(sync(bind("p", value), execute()) for value in (b"1", b"0")),
            sync(bind("q"), describe(), execute()),
        ],
        [*[("select 1/$1", f"{KEPT} 1"), ("select 1/$1", DIVIDED)] * 2, (INSERT, f"{KEPT} 2")],
    ),
    "the unnamed statement again, as a lone exchange": (
        [*(sync(extended(sql)) for sql in ("select 1/1", DIVIDE, "select 1/2")), sync(run(""))],
        [("select 1/1", f"{KEPT} 1"), (DIVIDE, DIVIDED), *[("select 1/2", f"{KEPT} 1")] * 2],
    ),
    "empty queries": (["", "; -- nothing", sync(extended("")), FIVE], [(FIVE, f"{KEPT} 5")]),
    "error undoes its message": (
        [f"{INSERT}; {DIVIDE}; {FIVE}"],
        [(INSERT, f"{UNDONE} 2"), (DIVIDE, DIVIDED), (FIVE, SKIPPED)],
    ),
    "syntax error stops the statements before it": (
        [f"{INSERT}; selec 'é'; {FIVE}"],
        [(INSERT, SKIPPED), ("selec 'é'", "error rolled_back 42601"), (FIVE, SKIPPED)],
    ),
    "commit inside a message": (
        [f"begin; {INSERT}; commit; {DIVIDE}"],
        [("begin", KEPT), (INSERT, f"{KEPT} 2"), ("commit", KEPT), (DIVIDE, DIVIDED)],
    ),
    "commit of a failed transaction": (
        ["begin", INSERT, DIVIDE, FIVE, "commit"],
        [
            ("begin", UNDONE),
            (INSERT, f"{UNDONE} 2"),
            (DIVIDE, DIVIDED),
            (FIVE, "error rolled_back 25P02"),
            ("commit", UNDONE),
        ],
    ),
    "savepoints": (
        ["begin", INSERT, "savepoint a", FIVE, "savepoint b", "release b", DIVIDE, "rollback to a", "commit"],
        [
            ("begin", KEPT),
            (INSERT, f"{KEPT} 2"),
            ("savepoint a", KEPT),
            (FIVE, f"{UNDONE} 5"),
            ("savepoint b", UNDONE),
            ("release b", UNDONE),
            (DIVIDE, DIVIDED),
            ("rollback to a", KEPT),
            ("commit", KEPT),
        ],
    ),
    "chained transactions": (
        ["begin", INSERT, "commit and chain", INSERT, "rollback"],
        [
            ("begin", KEPT),
            (INSERT, f"{KEPT} 2"),
            ("commit and chain", KEPT),
            (INSERT, f"{UNDONE} 2"),
            ("rollback", UNDONE),
        ],
    ),
    "deferred constraint, simple": ([DUPLICATES], [(DUPLICATES, "error rolled_back 23505")]),
    "deferred constraint, extended": ([sync(extended(DUPLICATES))], [(DUPLICATES, f"{UNDONE} 2 23505")]),
    "deferred constraint at commit": (
        ["begin", DUPLICATES, "commit"],
        [("begin", UNDONE), (DUPLICATES, f"{UNDONE} 2"), ("commit", "error rolled_back 23505")],
    ),
    "two-phase commit": (
        [f"begin; {INSERT}; prepare transaction 'x'", "commit prepared 'x'"],
        [
            ("begin", "ok unknown"),
            (INSERT, "ok unknown 2"),
            ("prepare transaction 'x'", "ok unknown"),
            ("commit prepared 'x'", KEPT),
        ],
    ),
    "disconnect in a transaction": (["begin", INSERT], [("begin", UNDONE), (INSERT, f"{UNDONE} 2")]),
    "disconnect with a statement in flight": ([Turn(query(FIVE), "")], [(FIVE, "unknown unknown")]),
    "disconnect with a commit in flight": (
        ["begin", INSERT, Turn(query("commit"), "")],
        [("begin", "ok unknown"), (INSERT, "ok unknown 2"), ("commit", "unknown unknown")],
    ),
    "pipeline with an error": (
        [Turn(extended(INSERT) + extended(DIVIDE) + extended(FIVE) + query(FIVE) + SYNC + extended(FIVE) + SYNC, "ZZ")],
        [(INSERT, f"{UNDONE} 2"), (DIVIDE, DIVIDED), (FIVE, SKIPPED), (FIVE, SKIPPED), (FIVE, f"{KEPT} 5")],
    ),
    "what cannot run in a transaction commits before the Sync": (
        [sync(extended("discard all"), extended(INSERT), extended(DIVIDE))],
        [("discard all", KEPT), (INSERT, f"{UNDONE} 2"), (DIVIDE, DIVIDED)],
    ),
    "parse is not execution": (
        [Turn(parse(INSERT, "p") + describe("S", "p") + FLUSH, "n"), FIVE],
        [(FIVE, f"{KEPT} 5")],
    ),
    "parse fails alone": (
        [Turn(parse("select * from absent") + FLUSH, "E"), sync()],
        [("select * from absent", "error rolled_back 42P01")],
    ),
    "parse fails before its execute is sent": (
        [Turn(parse("select * from absent") + FLUSH, "E"), sync(run(""))],
        [("select * from absent", "error rolled_back 42P01")],
    ),
    "bind fails": ([sync(parse("select 1/$1"), bind("", b"0"), execute())], [("select 1/$1", DIVIDED)]),
    "several statements in one parse": (
        [sync(extended("select 1; select 2"))],
        [("select 1; select 2", "error rolled_back 42601")],
    ),
    "suspended portal is one execution": (
        [
            "begin",
            sync(parse(FIVE), bind(portal="c"), execute("c", 2)),
            sync(execute("c", 2)),
            sync(execute("c")),
            "end",
        ],
        [("begin", KEPT), (FIVE, f"{KEPT} 5"), ("end", KEPT)],
    ),
    "suspended portal never resumed": ([sync(parse(FIVE), run("", limit=1))], [(FIVE, f"{KEPT} 1")]),
    "portal fails when resumed": (
        [sync(parse("select 1/(3-n) from generate_series(1,5) n"), run("", limit=1), execute())],
        [("select 1/(3-n) from generate_series(1,5) n", "error rolled_back 2 22012")],
    ),
    "a refused fetch is no failure of its cursor": (
        [f"declare c cursor with hold for {FIVE}", f"begin; {DIVIDE}", "fetch c"],
        [
            (f"declare c cursor with hold for {FIVE}", f"{KEPT} 0"),
            ("begin", UNDONE),
            (DIVIDE, DIVIDED),
            ("fetch c", "error rolled_back 25P02"),
        ],
    ),
    "held cursor counts its fetches": (
        [f"declare c cursor with hold for {FIVE}", "fetch 2 c", sync(execute("c")), "close c"],
        [(f"declare c cursor with hold for {FIVE}", f"{KEPT} 5"), ("fetch 2 c", f"{KEPT} 2"), ("close c", KEPT)],
    ),
    "bind of an SQL PREPARE, pipelined": (
        [Turn(query(f"prepare p as {FIVE}") + run("p") + SYNC, "ZZ")],
        [(f"prepare p as {FIVE}", KEPT), (FIVE, f"{KEPT} 5")],
    ),
    "failed parse keeps the old text": (
        [sync(parse(FIVE, "p")), Turn(parse(INSERT, "p") + SYNC + run("p") + SYNC, "ZZ")],
        [(FIVE, f"{KEPT} 5"), (INSERT, "error rolled_back 42P05")],
    ),
    "name reused after deallocate": (
        [sync(parse(FIVE, "p" * 70)), f"deallocate {'p' * 63}", sync(parse(INSERT, "p" * 64), run("p" * 65))],
        [(f"deallocate {'p' * 63}", KEPT), (INSERT, f"{KEPT} 2")],
    ),
    "copy in, extended": (
        [Turn(extended("copy t from stdin") + SYNC, "G"), sync(ROW, ROW, COPY_DONE), FIVE],
        [("copy t from stdin", f"{KEPT} 2"), (FIVE, f"{KEPT} 5")],
    ),
    "copy in without waiting": (
        [sync(extended("copy t from stdin"), SYNC, ROW, COPY_DONE), FIVE],
        [("copy t from stdin", f"{KEPT} 1"), (FIVE, f"{KEPT} 5")],
    ),
    "copy fails early": (
        [Turn(query("copy t from stdin"), "G"), Turn(message("d", b"x\n")), Turn(ROW + COPY_DONE + query(FIVE))],
        [("copy t from stdin", "error rolled_back 22P02"), (FIVE, f"{KEPT} 5")],
    ),
    "copy fails early, extended": (
        [Turn(extended("copy t from stdin") + SYNC, "G"), Turn(message("d", b"x\n"), "E"), sync(COPY_DONE), FIVE],
        [("copy t from stdin", "error rolled_back 22P02"), (FIVE, f"{KEPT} 5")],
    ),
    "copy out": ([f"copy ({FIVE}) to stdout"], [(f"copy ({FIVE}) to stdout", f"{KEPT} 5")]),
    "backslash strings": (
        ["set standard_conforming_strings = off", r"select 'a\';b'"],
        [("set standard_conforming_strings = off", KEPT), (r"select 'a\';b'", f"{KEPT} 1")],
    ),
    "an encoding whose bytes look like a backslash": (
        ["set client_encoding = sjis", Turn(query("select E'表'; select 2".encode("sjis")))],
        [("set client_encoding = sjis", KEPT), ("select E'表'", f"{KEPT} 1"), ("select 2", f"{KEPT} 1")],
    ),
}


def at_random(data, rng=random.Random(5)):  # noqa: B008
    cuts = sorted(rng.choices(range(len(data) + 1), k=3))
    return [data[start:stop] for start, stop in zip([0, *cuts], [*cuts, len(data)], strict=True)]


def without_ids(data):
    kept, offset = b"", 0
    while offset < len(data):
        each = data[offset : offset + 1 + int.from_bytes(data[offset + 1 : offset + 5])]
        kept += b"" if each[:1] + each[5:22] == b"Slineage.query_id\0" else each
        offset += len(each)
    return kept


@pytest.mark.parametrize("name", SCENARIOS)
def test_outcomes_are_true_however_the_traffic_is_cut_and_whenever_the_recorder_restarts(port, tmp_path, name):
    turns, expected = SCENARIOS[name]
    taped = tape(port, turns)
    for index, (cut, restarts) in enumerate([(lambda data: [data], False), (bytewise, True), (at_random, False)]):
        received = track(tmp_path / str(index), taped, cut)
        records, gaps = record(tmp_path / str(index), restarts=restarts)
        assert [(each["query"]["sql"], outcome(each)) for each in records] == expected
        assert gaps == 0
        assert without_ids(received) == b"".join(answered for _, answered in taped)
