"""Transcripts of pages, and what the journal must then hold."""

import base64
import gzip
import json
import random
import zlib
from urllib.parse import quote_plus

import jwt
import pytest
import zstandard

from gateway.attribution import Tenants
from gateway.trino import pages, submission, tracker
from gateway.trino.pages import Body, address_in
from gateway.trino.submission import Submission
from lineage.journal import journal_status
from lineage.sqltext import lexer
from tests.support.trino_relay import page, page_path

TENANTS = Tenants(logins={"alice": "acme", "bob": "globex", "service": "*"})
ENCODERS = {b"identity": bytes, b"gzip": gzip.compress, b"deflate": zlib.compress, b"zstd": zstandard.compress}
AWKWARD = ["],[", '"', "\\", '\\"],[', '"nextUri":"x"', "😀", "", None, 1.5, [[1], [2]], {"data": [[]]}, {"error": {}}]


class Transcript:
    def __init__(self, journal):
        self.now = 0.0
        self.tracker = tracker.Tracker(journal, "trino", TENANTS, lambda: self.now)

    def post(self, sql="SELECT 1", headers=(("x-trino-user", "alice"),), query_id="q1"):
        request = Submission([(name.encode(), value.encode("latin-1")) for name, value in headers])
        request.feed(sql if isinstance(sql, bytes) else sql.encode())
        self.tracker.accepted(request, page(0, query_id, "QUEUED"), [])

    def get(self, token, text, query_id="q1", headers=()):
        self.tracker.asked(at(token, query_id))
        self.tracker.polled(at(token, query_id), text, list(headers))


def at(token, query_id="q1"):
    return address_in(page_path(token, query_id))


def decoded(text, encoding, chance):
    data, body = ENCODERS[encoding](text), Body([(b"content-encoding", encoding)])
    while data:
        size = chance.choice([1, 2, 7, 100, len(data)])
        body.feed(data[:size])
        data = data[size:]
    return body.text


@pytest.fixture
def wire(journal):
    return Transcript(journal)


@pytest.mark.parametrize("seed", range(20))
def test_interleaved_repeated_and_compressed_pages_count_each_row_once(wire, events, seed):
    chance, scripts, expected = random.Random(seed), {}, {}
    for name in ("a", "b", "c"):
        batches = [
            [chance.choices(AWKWARD, k=3) for _ in range(chance.randrange(6))] for _ in range(chance.randint(1, 6))
        ]
        error = chance.choice([None, {"errorName": "DIVISION_BY_ZERO"}])
        texts = [page(n + 1, name, chance.choice(["RUNNING", "FINISHED"]), data=rows) for n, rows in enumerate(batches)]
        texts.append(page(None, name, error=error))
        scripts[name] = [(token, text) for token, text in enumerate(texts) for _ in range(chance.randint(1, 3))]
        rows = sum(map(len, batches))
        expected[name] = ("error", rows or None) if error else ("ok", rows)
        wire.post(query_id=name)
    while waiting := [name for name in scripts if scripts[name]]:
        name = chance.choice(waiting)
        token, text = scripts[name].pop(0)
        wire.get(token, decoded(text, chance.choice(list(ENCODERS)), chance), name)
    assert {sent["query_id"]: (sent["done"]["status"], sent["done"]["rows"]) for sent in events()} == expected


@pytest.mark.parametrize("seed", range(10))
def test_damaged_pages_and_headers_never_raise(wire, events, seed):
    chance = random.Random(seed)
    names = ["authorization", "content-type", "x-trino-prepared-statement", "x-lineage-note", "x-lineage-tenant-id"]
    pieces = ["Basic ", "Bearer ", "a.", "=", "p=", "%24zstd%3A", "%", "\xff", ";charset=", "idna", "hex", "W10", ","]
    for number in range(50):
        headers = [(name, "".join(chance.choices(pieces, k=chance.randrange(5)))) for name in names]
        wire.post(b"EXECUTE p " + chance.randbytes(8), headers, f"q{number}")
        text = bytearray(page(1, f"q{number}", data=[AWKWARD]))
        text[chance.randrange(len(text))] = chance.randrange(256)
        body = Body([(b"content-encoding", chance.choice(list(ENCODERS)))])
        body.feed(bytes(text))
        wire.get(0, body.text, f"q{number}")
    wire.tracker.abandon(0)
    assert [sent["done"] is not None for sent in events()] == [True] * 50


def test_finished_is_not_the_end_of_a_read(wire, events):
    wire.post()
    wire.get(0, page(1, state="FINISHED", columns=[{"name": "a"}], data=[[1]]))
    assert events()[0]["done"] is None
    wire.now = 0.25
    wire.get(1, page(state="FINISHED", data=[[2]]))
    assert (
        events()[0]["done"] | {"status": "ok", "rows": 2, "columns": ["a"], "duration": 250_000} == events()[0]["done"]
    )


def test_a_write_ends_with_its_commit_and_counts_the_rows_written(wire, events):
    wire.post("INSERT INTO t SELECT * FROM s")
    wire.get(0, page(1, updateType="INSERT", updateCount=25, data=[[25]]))
    assert events()[0]["done"] is None
    wire.get(1, page(2, state="FINISHED", updateType="INSERT", updateCount=25))
    assert (events()[0]["done"]["status"], events()[0]["done"]["rows"]) == ("ok", 25)


def test_rows_are_unknown_after_a_page_that_could_not_be_read(wire, events, monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGE_BYTES", 1000)
    wire.post()
    wire.get(0, decoded(page(1, data=[[1]] * 1000), b"gzip", random.Random(0)))
    wire.get(1, page(data=[[1]]))
    assert (events()[0]["done"]["status"], events()[0]["done"]["rows"]) == ("ok", None)


def test_only_a_query_that_nobody_polls_is_abandoned(wire, events):
    for name in ("left", "finished", "beating", "guessed"):
        wire.post(query_id=name)
    wire.get(0, page(1, "finished", "FINISHED", data=[[1]]), "finished")
    wire.now = 300
    wire.tracker.asked(at(0, "beating"))
    wire.tracker.asked(address_in("/v1/statement/executing/guessed/wrong/0"))
    wire.now = 331
    wire.tracker.abandon(330)
    assert [sent["done"] and sent["done"]["status"] for sent in events()] == ["unknown", "ok", None, "unknown"]


def test_a_404_ends_a_query_only_for_its_own_next_page(wire, events):
    wire.post()
    wire.tracker.not_found(address_in("/v1/statement/executing/q1/wrong/0"))
    assert events()[0]["done"] is None
    wire.tracker.not_found(at(0))
    assert events()[0]["done"]["status"] == "unknown"


@pytest.mark.parametrize(
    ("after", "status", "code"),
    [
        (page(state="FAILED", error={"errorName": "USER_CANCELED"}), "error", "USER_CANCELED"),
        (page(2, state="FINISHED", updateType="INSERT", updateCount=3), "ok", None),
        (page(2, state="FINISHING"), "error", "USER_CANCELED"),
        (None, "error", "USER_CANCELED"),
    ],
    ids=["in time", "too late", "committing", "no answer"],
)
def test_a_cancel_takes_its_outcome_from_the_engine(wire, events, after, status, code):
    wire.post("INSERT INTO t VALUES 1, 2, 3")
    wire.get(0, page(1))
    assert wire.tracker.may_have_finished(at(1))
    wire.tracker.cancelled(at(1), after)
    assert (events()[0]["done"]["status"], events()[0]["done"]["error_code"]) == (status, code)


def test_past_the_limit_the_query_idle_longest_is_given_up(wire, events, monkeypatch):
    monkeypatch.setattr(tracker, "MAX_QUERIES", 2)
    wire.post(query_id="a")
    wire.post(query_id="b")
    wire.get(0, page(1, "a"), "a")
    wire.post(query_id="c")
    assert [sent["done"] and sent["done"]["status"] for sent in events()] == [None, "unknown", None]


def test_an_answer_that_is_no_page_is_counted_as_a_gap(wire, tmp_path):
    wire.tracker.accepted(Submission([]), b"<html>", [])
    assert journal_status(tmp_path / "journal").dropped == 1


@pytest.mark.parametrize("limit", [(submission, "MAX_STATEMENT_BYTES", 10), (lexer, "MAX_TOKENS", 1)])
def test_an_oversized_statement_is_journalled_by_its_size(wire, events, monkeypatch, limit):
    monkeypatch.setattr(*limit)
    wire.post("SELECT 'a long text'")
    assert (events()[0]["sql"], events()[0]["oversized"]) == ("", 20)


def basic(user):
    return "authorization", "Basic " + base64.b64encode(f"{user}:planted".encode()).decode()


def bearer(**claims):
    return "authorization", "Bearer " + jwt.encode(claims, "k" * 32)


@pytest.mark.parametrize(
    ("headers", "user", "tenant", "errors"),
    [
        ([("x-trino-user", "bob")], "bob", "globex", 0),
        ([("x-presto-user", "bob")], "bob", "globex", 0),
        ([("x-trino-user", "bob"), ("x-trino-original-user", "alice")], "alice", "acme", 0),
        ([basic("alice"), ("x-trino-user", "bob")], "alice", "acme", 0),
        ([bearer(sub="alice"), ("x-trino-user", "bob")], "alice", "acme", 0),
        ([basic("alice"), ("x-lineage-tenant-id", "globex")], "alice", "acme", 1),
        ([basic("service"), ("x-lineage-tenant-id", "m%C3%BCller+co")], "service", "müller+co", 0),
        ([basic("service"), ("x-lineage-tenant-id", "*")], "service", "default", 1),
        ([basic("service")], "service", "default", 0),
    ],
)
def test_the_tenant_comes_from_the_login(wire, events, headers, user, tenant, errors):
    wire.post("/*tenant_id='initech'*/ SELECT 1", headers)
    [sent] = events()
    assert (sent["user"], sent["tenant"], len(sent["label_errors"]), sent["labels"]) == (user, tenant, errors, [])


ENCRYPTED = "authorization", "Bearer eyJhbGciOiJBMjU2S1cifQ.eyJzdWIiOiJib2IifQ.aXY.Y2lwaGVy.dGFn"


@pytest.mark.parametrize(
    ("headers", "user", "tenant", "errors"),
    [
        ([bearer(sub="8f3a", email="alice"), ("x-trino-user", "bob")], "alice", "acme", 0),
        ([bearer(sub="bob")], "bob", "globex", 0),
        ([bearer(sub="bob", email=["alice"])], "bob", "globex", 0),
        ([ENCRYPTED, ("x-trino-user", "alice")], "alice", "acme", 0),
        ([ENCRYPTED], "", "default", 1),
    ],
)
def test_a_tokens_login_is_the_claim_that_trino_takes(wire, events, headers, user, tenant, errors):
    wire.tracker.principal_field = "email"
    wire.post(headers=headers)
    [sent] = events()
    assert (sent["user"], sent["tenant"], len(sent["label_errors"])) == (user, tenant, errors)


def test_label_headers_give_label_names(wire, events):
    names = ["x-lineage-user-question", "x-lineage-note.net-price", "traceparent", "x-other"]
    wire.post(headers=[(name, "caf\xe9") for name in names])
    assert events()[0]["labels"] == [["user_question", "café"], ["note.net-price", "café"], ["traceparent", "café"]]


def test_only_the_prepared_statement_that_is_named_is_journalled(wire, events):
    packed = "$zstd:" + base64.urlsafe_b64encode(zstandard.compress("SELECT 'é' + ?".encode())).decode()
    lines = ["p=SELECT+1, my_p2=SELECT+2", f"My_P={quote_plus(packed)}", "my_p=SELECT+3"]
    wire.post("execute My_P using 1", [("x-trino-prepared-statement", line) for line in lines])
    assert events()[0]["prepared"] == {"My_P": "SELECT 'é' + ?"}


def test_a_statement_is_read_in_its_charset(wire, events):
    wire.post("SELECT 'é'".encode("latin-1"), [("content-type", 'text/plain; Charset="ISO-8859-1"')])
    assert events()[0]["sql"] == "SELECT 'é'"


def test_no_secret_reaches_the_journal(wire, events):
    create = """CREATE CATALOG c USING postgresql WITH ("connection-password" = 'planted')"""
    headers = [
        basic("alice"),
        ("x-trino-extra-credential", "key=planted"),
        ("x-trino-session", "s3.secret=planted"),
        ("x-trino-transaction-id", "planted"),
        ("x-trino-prepared-statement", f"p={quote_plus(create)}"),
    ]
    immediate = "EXECUTE IMMEDIATE '{}'".format(create.replace("'", "''"))
    for name, sql in enumerate([create, "EXECUTE p", immediate]):
        wire.post(sql, headers, str(name))
        wire.get(
            0, page(1, str(name), data=[["planted"]]), str(name), [(b"x-trino-started-transaction-id", b"planted")]
        )
        wire.get(1, page(None, str(name), error={"errorName": "X", "message": "planted"}), str(name))
    assert json.dumps(events()).count("connection-password") == 3
    assert "planted" not in json.dumps(events())


@pytest.mark.parametrize(
    ("sql", "kept"),
    [
        ("EXECUTE p USING 'planted', 7 /*note='x'*/", "EXECUTE p USING ? /*note='x'*/"),
        ("explain analyze execute p using array['planted']", "explain analyze execute p using ?"),
        (
            "EXECUTE IMMEDIATE 'SELECT ? FROM a JOIN b USING (c)' USING 7",
            "EXECUTE IMMEDIATE 'SELECT ? FROM a JOIN b USING (c)' USING 7",
        ),
        ("EXPLAIN SELECT * FROM a JOIN execute USING (c)", "EXPLAIN SELECT * FROM a JOIN execute USING (c)"),
    ],
)
def test_parameters_of_a_prepared_statement_stay_out_of_the_journal(wire, events, sql, kept):
    wire.post(sql)
    assert events()[0]["sql"] == kept


@pytest.mark.parametrize(
    ("header", "role"),
    [
        ("system=ROLE%7Badmin%7D", "admin"),
        ("system=ROLE%7Badmin%7D,hive=ROLE%7Bdata+team%7D", "data team"),
        ("system=ROLE%7Badmin%7D,hive=ALL", None),
        ("iceberg=ROLE%7Badmin%7D", None),
        ("nonsense", None),
    ],
)
def test_the_role_is_that_of_the_current_catalog_or_else_the_systems(header, role):
    assert Submission([(b"x-trino-catalog", b"hive"), (b"x-trino-role", header.encode())]).role() == role


def test_only_the_settings_that_change_results_are_journalled(wire, events):
    session = "time_zone_id=Asia%2FTokyo,hive.timestamp_precision=NANOSECONDS,pg.token=hunter2"
    headers = {"user": "alice", "time-zone": "UTC", "catalog": "Hive", "schema": "web", "session": session}
    wire.post(headers=[(f"x-trino-{name}", value) for name, value in headers.items()])
    expected = {"TimeZone": "Asia/Tokyo", "hive.timestamp_precision": "NANOSECONDS", "search_path": "hive.web"}
    assert events()[0]["settings"] == expected


@pytest.mark.parametrize("hashes", [False, True])
def test_the_values_behind_using_leave_only_a_digest(journal, events, hashes):
    wire = Transcript(journal)
    wire.tracker = tracker.Tracker(journal, "trino", TENANTS, lambda: 0.0, hashes)
    for number, values in enumerate(["'hunter2', DATE '2025-01-01'", "'hunter2' , date '2025-01-01'", "'hunter3'"]):
        wire.post(f"EXECUTE p USING {values}", query_id=f"q{number}")
    first, same, other = (sent["parameters_digest"] for sent in events())
    assert first == same != other if hashes else first is same is other is None
    assert "hunter" not in str(events())
