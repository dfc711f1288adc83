"""The relay's HTTP: faults that other Trino proxies shipped, TLS, bad input, and trouble with the engine."""

import base64
import gzip
import json
import logging
import random
import socket
import threading
from contextlib import closing

import httpx
import pytest
import trino
import zstandard

from gateway.demo.process import free_port
from gateway.trino.listener import MAX_HEAD_BYTES
from lineage.journal import Journal, JournalSettings, journal_status
from tests.support.certificates import self_signed
from tests.support.engines import TRINO_LOGIN
from tests.support.trino_relay import before, outcome, page, page_path, running_relay
from tests.support.waiting import wait_for

ORDERS = "SELECT o_orderkey, o_comment FROM tpch.tiny.orders"


def pages_of(http, url, sql, **options):
    pages = [http.post(f"{url}/v1/statement", content=sql, **options).raise_for_status().json()]
    while "nextUri" in pages[-1]:
        assert pages[-1]["nextUri"].startswith(f"{url}/")
        pages.append(http.get(pages[-1]["nextUri"]).raise_for_status().json())
    return pages


def rows_of(pages):
    return [row for page in pages for row in page.get("data", [])]


def raw(port, request):
    """All that comes back until the gateway closes the connection."""
    with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:
        answer = b""
        try:
            connection.sendall(request)
            while data := connection.recv(65536):
                answer += data
        except ConnectionError:
            pass
        return answer


def body_of(answer):
    return json.loads(answer.partition(b"\r\n\r\n")[2])


@pytest.fixture
def tls(tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certificate)
    return {"tls_certificate": certificate, "tls_key": key}


def test_23_no_forwarding_header_is_added_for_a_trino_that_rejects_them(http):
    def trino_451(request):
        request.reply(status=406 if any("forwarded" in name.lower() for name in request.headers) else 200)

    with before(trino_451) as (relay, _):
        assert http.get(relay.url, headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200


@pytest.mark.parametrize("mode", ["drop", "send"])
@pytest.mark.parametrize("claim", [{"Forwarded": "host=example.com;proto=https"}, {"X-Forwarded-Host": "example.com"}])
def test_24_a_clients_forwarded_header_does_not_slip_through(trino_server, http, mode, claim):
    with running_relay(trino_server.url(), forwarded_headers=mode) as relay:
        assert rows_of(pages_of(http, relay.url, "SELECT 1", headers=claim)) == [[1]]


def test_a_load_balancers_forwarded_headers_pass_when_configured(trino_server, http):
    with running_relay(trino_server.url(), forwarded_headers="pass") as relay:
        answer = http.post(f"{relay.url}/v1/statement", content="SELECT 1", headers={"X-Forwarded-Host": "lb.example"})
    assert answer.json()["nextUri"].startswith("http://lb.example")


def test_25_next_uri_is_right_without_a_host_header(relay):
    answer = raw(relay.port, b"POST /v1/statement HTTP/1.0\r\nX-Trino-User: a\r\nContent-Length: 8\r\n\r\nSELECT 1")
    assert body_of(answer)["nextUri"].startswith(f"http://127.0.0.1:{relay.port}/")


def test_25_an_offer_of_http_2_is_declined_and_the_body_kept(relay, http, events):
    offer = {"Connection": "Upgrade, HTTP2-Settings", "Upgrade": "h2c", "HTTP2-Settings": "AAMAAABk"}
    assert rows_of(pages_of(http, relay.url, "SELECT 25", headers=offer)) == [[25]]
    assert events()[0]["sql"] == "SELECT 25"


def test_26_large_prepared_statement_headers_get_no_431(relay, http, events):
    filler = [("X-Trino-Prepared-Statement", f"p{n}=SELECT+'{'x' * 600_000}'") for n in range(3)]
    pages = pages_of(http, relay.url, "EXECUTE q", headers=[*filler, ("X-Trino-Prepared-Statement", "q=SELECT+26")])
    assert rows_of(pages) == [[26]]
    assert events()[0]["prepared"] == {"q": "SELECT 26"}


def test_27_binary_bodies_pass_whole_both_ways(http):
    data = random.Random(27).randbytes(20 << 20)
    with before(lambda request: request.reply(request.body)) as (relay, _):
        assert http.put(f"{relay.url}/anything", content=data).content == data


@pytest.mark.parametrize("headers", [{}, {"Content-Type": "text/plain"}])
def test_28_sql_is_read_when_content_type_has_no_charset(relay, http, events, headers):
    assert rows_of(pages_of(http, relay.url, "SELECT 'größe'", headers=headers)) == [["größe"]]
    assert events()[0]["sql"] == "SELECT 'größe'"


@pytest.mark.parametrize("keep_host", [True, False])
def test_29_spooled_segments_are_downloaded_and_counted(journal, events, keep_host):
    rows = json.dumps([[n] for n in range(1000)]).encode()
    segment = zstandard.compress(rows)

    def spooling(request):
        signature = {"rawType": "bigint", "arguments": []}
        metadata = {"rowsCount": 1000, "segmentSize": len(segment), "uncompressedSize": len(rows)}
        urls = {"uri": f"{request.origin}/v1/spooled/download/s", "ackUri": f"{request.origin}/v1/spooled/ack/s"}
        inline = {"type": "inline", "data": base64.b64encode(b"[[-1]]").decode(), "metadata": {"rowsCount": 1}}
        data = {"encoding": "json+zstd", "segments": [{"type": "spooled", **urls, "metadata": metadata}, inline]}
        if request.command == "POST":
            request.reply(page(0, origin=request.origin))
        elif "/spooled/" in request.path:
            request.reply(segment)
        else:
            last = page(columns=[{"name": "n", "type": "bigint", "typeSignature": signature}], data=data)
            request.reply(last)

    with before(spooling, journal, keep_host=keep_host) as (relay, engine):
        with trino.dbapi.connect(relay.url, user="test") as connection:
            assert len(connection.cursor().execute("SELECT n FROM t").fetchall()) == 1001
        wait_for(lambda: any("/ack/" in request.path for request in engine.requests))
        [download] = [request for request in engine.requests if "/download/" in request.path]
    assert "connection" not in download.headers, "it came straight from the client"
    assert outcome(events()[0]) == ("ok", 1001)


@pytest.mark.parametrize("method", ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
def test_30_the_oauth2_callback_and_every_other_path_is_relayed(http, method):
    cookies = [("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    with before(lambda request: request.reply(status=303, headers=cookies)) as (relay, engine):
        answer = http.request(
            method, f"{relay.url}/oauth2/callback%2F?code=a%20b&state", headers=[("A", "1"), ("A", "2")]
        )
    [request] = engine.requests
    assert (request.command, request.path) == (method, "/oauth2/callback%2F?code=a%20b&state")
    assert request.headers.get_all("a") == ["1", "2"]
    assert (answer.status_code, answer.headers.get_list("set-cookie")) == (303, ["a=1", "b=2"])


def test_31_head_on_the_statement_path_answers_as_trino_does(relay, trino_server, http):
    for path in ("/v1/statement", "/v1/info"):
        assert http.head(relay.url + path).status_code == http.head(trino_server.url() + path).status_code
    first = http.post(f"{relay.url}/v1/statement", content="SELECT 31").json()
    assert http.head(first["nextUri"]).status_code == 200
    assert http.get(first["nextUri"]).json()["id"] == first["id"]


@pytest.mark.parametrize("spell", [str.lower, str.upper, lambda name: name.replace("Trino", "Presto")])
def test_32_header_names_are_read_in_any_case_and_in_prestos_spelling(relay, http, events, spell):
    del http.headers["X-Trino-User"]
    headers = {"X-Trino-User": "ann", "X-Trino-Catalog": "tpch", "X-Trino-Schema": "tiny", "X-Lineage-Note": "n"}
    pages_of(http, relay.url, "SELECT * FROM region", headers={spell(name): value for name, value in headers.items()})
    [sent] = events()
    assert (sent["user"], sent["catalog"], sent["schema"], sent["labels"]) == ("ann", "tpch", "tiny", [["note", "n"]])
    assert outcome(sent) == ("ok", 5)


@pytest.mark.parametrize("encoding", ["gzip", "identity", "br, gzip;q=0.5"])
def test_a_page_fetched_twice_is_the_engines_own_and_counts_once(relay, trino_server, http, events, encoding):
    http.headers["Accept-Encoding"] = encoding
    answer, rows = http.post(f"{relay.url}/v1/statement", content=ORDERS), 0
    while uri := answer.json().get("nextUri"):
        answer = http.get(uri)
        if data := answer.json().get("data"):
            rows += len(data)
            direct = http.get(uri.replace(relay.url, trino_server.url()))
            assert http.get(uri).content == answer.content == direct.content
            assert answer.headers.get("content-encoding") == direct.headers.get("content-encoding")
    assert outcome(events()[0]) == ("ok", rows) == ("ok", 15000)


def test_a_chunked_statement_after_100_continue_is_relayed(relay, http, events):
    pages = pages_of(http, relay.url, iter([b"SELECT", b" 7"]), headers={"Expect": "100-continue"})
    assert (rows_of(pages), events()[0]["sql"]) == ([[7]], "SELECT 7")


def test_the_engines_connection_is_kept_for_the_next_request(http):
    with before(lambda request: request.reply(b"x")) as (relay, engine):
        for method in ("GET", "HEAD", "POST", "GET"):
            http.request(method, relay.url, headers={"Connection": "close"})
    assert len({request.client_address for request in engine.requests}) == 1


def test_an_answer_streams_before_it_is_whole(http):
    arrived = threading.Event()

    def slowly(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\nfirst")
        request.wfile.flush()
        request.wfile.write(b"last" if arrived.wait(30) else b"late")
        request.close_connection = True

    with before(slowly) as (relay, _), http.stream("GET", relay.url) as answer:
        pieces = answer.iter_raw()
        assert next(pieces) == b"first"
        arrived.set()
        assert b"".join(pieces) == b"last"


def test_a_client_that_does_not_read_holds_the_engine_back():
    stalled = threading.Event()

    def flood(request):
        request.connection.settimeout(0.3)
        try:
            request.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            for _ in range(100):
                request.wfile.write(bytes(1 << 20))
        except TimeoutError:
            stalled.set()

    with before(flood) as (relay, _), socket.create_connection(("127.0.0.1", relay.port)) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: x\r\n\r\n")
        assert stalled.wait(30)


def test_tls_to_the_client_alone_keeps_next_uri_on_https(trino_server, journal, events, tls):
    with running_relay(trino_server.url(), journal, **tls) as relay:
        with trino.dbapi.connect(relay.url, user="test") as connection:
            cursor = connection.cursor()
            assert sorted(cursor.execute(ORDERS).fetchall()) == sorted(trino_server.run(ORDERS))
        assert cursor.info_uri.startswith("https://")
        assert raw(relay.port, b"GET /v1/info HTTP/1.0\r\n\r\n").find(b"200") == -1
    assert outcome(events()[0]) == ("ok", 15000)


def test_rewriting_urls_leaves_rows_that_hold_them_alone(http):
    def engine(request):
        data = [[{"nextUri": f"{request.origin}/x"}, 1.0]]
        headers = [("Content-Encoding", "gzip"), ("Location", f"{request.origin}/ui/")]
        request.reply(gzip.compress(page(1, origin=request.origin, data=data)), headers=headers)

    with before(engine, keep_host=False) as (relay, server):
        answer = http.get(relay.url + page_path(0))
    assert answer.content == page(1, origin=relay.url, data=[[{"nextUri": f"{server.url}/x"}, 1.0]])
    assert answer.headers["location"] == f"{relay.url}/ui/"


@pytest.mark.parametrize("both_legs", [False, True])
def test_tls_to_the_engine_is_verified(trino_server, journal, events, http, tls, tmp_path, both_legs):
    options = tls if both_legs else {}
    with running_relay(trino_server.url(), **tls) as secured_trino:
        with running_relay(secured_trino.url, journal, ca_file=tls["tls_certificate"], **options) as relay:
            assert rows_of(pages_of(http, relay.url, "SELECT 1")) == [[1]]
        with running_relay(secured_trino.url, journal, ca_file=self_signed(tmp_path, "other")[0], **options) as relay:
            refused = http.post(f"{relay.url}/v1/statement", content="SELECT 2")
    assert (refused.status_code, "certificate was not accepted" in refused.text) == (502, True)
    assert [outcome(sent) for sent in events()] == [("ok", 1)]


def test_a_password_is_checked_by_trino_and_never_kept(trino_server, journal, events, tls, tmp_path, caplog):
    caplog.set_level(logging.DEBUG, "uvicorn")
    caplog.set_level(logging.DEBUG, "gateway")
    user, password = TRINO_LOGIN

    def run(password, **options):
        auth = trino.auth.BasicAuthentication(user, password)
        with trino.dbapi.connect(relay.url, auth=auth, **options) as connection:
            return connection.cursor().execute("SELECT current_user").fetchall()

    with running_relay(trino_server.url(), journal, forwarded_headers="send", **tls) as relay:
        assert run(password, user=user) == [[user]]
        with pytest.raises(trino.exceptions.HttpError, match="401"):
            run("wrong", user=user)
        with pytest.raises(trino.exceptions.TrinoUserError, match="impersonate"):
            run(password, user="bob")
    assert [(sent["user"], sent["done"]["error_code"]) for sent in events()] == [
        (user, None),
        (user, "PERMISSION_DENIED"),
    ]
    written = caplog.text.encode() + b"".join(path.read_bytes() for path in (tmp_path / "journal").iterdir())
    for secret in (password.encode(), base64.b64encode(f"{user}:{password}".encode()), b"/v1/statement"):
        assert secret not in written


def test_a_certificate_that_cannot_be_loaded_is_named(tmp_path):
    missing = str(tmp_path / "missing.pem")
    for options in ({"tls_certificate": missing}, {"ca_file": missing}):
        with pytest.raises(OSError, match=r"missing\.pem: no such file"), running_relay("https://localhost", **options):
            pass


def test_a_busy_port_is_an_os_error(relay):
    with pytest.raises(OSError, match="in use"), running_relay("http://localhost", listen=("127.0.0.1", relay.port)):
        pass


def test_an_unreachable_engine_is_a_502_that_names_the_cause(journal, events):
    with running_relay(f"http://reader:planted@127.0.0.1:{free_port()}", journal) as relay:
        connection = trino.dbapi.connect(relay.url, user="test", max_attempts=1)
        with pytest.raises(trino.exceptions.Http502Error):
            connection.cursor().execute("SELECT 1")
        answer = raw(relay.port, b"GET / HTTP/1.0\r\n\r\n")
    assert answer.endswith(b"cannot be reached: connection refused\n")
    assert b"planted" not in answer
    assert events() == []


@pytest.mark.parametrize("said", [b"", b"SSH-2.0\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"])
def test_an_engine_that_breaks_off_a_post_is_a_502_and_is_not_asked_again(http, journal, said):
    def broken(request):
        request.wfile.write(said)
        request.close_connection = True

    with before(broken, journal) as (relay, engine):
        assert http.post(f"{relay.url}/v1/statement", content="SELECT 1").status_code == 502
    assert len(engine.requests) == 1


def test_a_page_cut_short_is_never_passed_off_as_whole(http, journal):
    def broken(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n")
        request.close_connection = True

    with before(broken, journal) as (relay, _), pytest.raises(httpx.RemoteProtocolError):
        http.get(relay.url + page_path(0))


@pytest.mark.parametrize(
    "sent",
    [
        b"",
        b"\x16\x03\x01garbage",
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        b"GET / HTTP/1.1\r\nHost: stal",
        b"POST /v1/statement HTTP/1.1\r\nContent-Length: 999999999999\r\n\r\nSELECT",
        b"POST /v1/statement HTTP/1.1\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
        b"GET / HTTP/1.1\r\nA: " + b"a" * 2 * MAX_HEAD_BYTES,
    ],
    ids=["silence", "garbage", "http/2", "stalled head", "false length", "two lengths", "endless head"],
)
def test_bad_input_closes_that_connection_only(trino_server, journal, events, http, sent):
    with running_relay(trino_server.url(), journal, handshake_seconds=0.3) as relay:
        assert raw(relay.port, sent)[:10] in (b"", b"HTTP/1.1 4")
        assert http.get(f"{relay.url}/v1/info").status_code == 200
    assert events() == []


def test_a_query_that_nobody_polls_ends_unknown(trino_server, journal, events, http):
    with running_relay(trino_server.url(), journal, abandon_seconds=0.05) as relay:
        http.post(f"{relay.url}/v1/statement", content="SELECT 1")
        assert wait_for(lambda: outcome(events()[0])) == ("unknown", None)


@pytest.mark.parametrize("on_full", ["continue", "refuse"])
def test_a_full_journal_costs_the_record_or_refuses_the_statement(trino_server, trino_schema, tmp_path, on_full):
    sql = f"CREATE TABLE memory.{trino_schema}.t (a int) COMMENT '{'x' * 70_000}'"
    with (
        closing(Journal(tmp_path, JournalSettings(max_bytes=64 << 10, on_full=on_full))) as journal,
        running_relay(trino_server.url(), journal) as relay,
    ):
        cursor = trino.dbapi.connect(relay.url, user="test").cursor()
        if on_full == "refuse":
            with pytest.raises(trino.exceptions.TrinoQueryError, match="journal is full"):
                cursor.execute(sql)
        else:
            cursor.execute(sql)
    ran = on_full == "continue"
    assert len(trino_server.run(f"SHOW TABLES FROM memory.{trino_schema}")) == journal_status(tmp_path).dropped == ran


def test_stopping_refuses_new_queries_and_lets_a_running_one_finish(relay, http, events):
    answer = http.post(f"{relay.url}/v1/statement", content="SELECT 1")
    stopped = relay.stop(grace_seconds=60)
    wait_for(lambda: http.post(f"{relay.url}/v1/statement").status_code == 503)
    while uri := answer.json().get("nextUri"):
        answer = http.get(uri)
    stopped.result()
    assert [outcome(sent) for sent in events()] == [("ok", 1)]


def test_a_304_that_gives_a_length_has_no_body(http, caplog):
    answer = b"HTTP/1.1 304 Not Modified\r\nContent-Length: 5\r\n\r\n"
    with before(lambda request: request.wfile.write(answer)) as (relay, _):
        assert [http.get(relay.url).status_code for _ in range(2)] == [304, 304]
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_cancel_after_the_write_has_finished_leaves_it_ok(relay, trino_schema, http, events):
    sql = f"CREATE TABLE memory.{trino_schema}.t AS SELECT * FROM tpch.tiny.region"
    latest = http.post(f"{relay.url}/v1/statement", content=sql).json()
    while "updateCount" not in latest:
        latest = http.get(latest["nextUri"]).json()
    if "nextUri" in latest:
        wait_for(lambda: http.get(f"{relay.url}/v1/query/{latest['id']}").json()["state"] == "FINISHED")
        assert http.delete(latest["nextUri"]).status_code == 204
    assert outcome(events()[0]) == ("ok", 5)


def test_a_query_cancelled_before_its_first_poll_is_not_set_going(relay, http, events):
    first = http.post(f"{relay.url}/v1/statement", content="SELECT 1").json()
    assert http.delete(first["nextUri"]).status_code == 204
    assert outcome(events()[0]) == ("error", None)
    assert not events()[0]["done"]["polled"]
    assert http.get(f"{relay.url}/v1/query/{first['id']}").status_code == 410


@pytest.mark.parametrize("answer", [b"", b'{"nextUri": "http://gateway/v1/statement/queued/q/slug/1"}'])
def test_an_answer_that_cannot_be_followed_is_kept_from_the_client_if_so_configured(tmp_path, http, answer):
    with (
        closing(Journal(tmp_path, JournalSettings(on_full="refuse"))) as journal,
        before(lambda request: request.reply(answer), journal) as (relay, _),
    ):
        reply = http.post(f"{relay.url}/v1/statement", content="DELETE FROM t")
    assert (reply.status_code, journal_status(tmp_path).dropped) == (500, 0)
    assert reply.text == "lineage-gateway: Trino's answer was not understood, and on_full is refuse\n"
