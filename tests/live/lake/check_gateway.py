"""Logins and a handover, with a whole gateway before a real Trino."""

import pytest
import trino

from tests.support.certificates import self_signed
from tests.support.engines import TRINO_LOGIN, trino_token
from tests.support.gateway import has_ended
from tests.support.lake import PATIENT
from tests.support.resolving import inputs
from tests.support.waiting import wait_for

pytestmark = pytest.mark.timeout(600)


def test_tls_ends_at_the_gateway_and_both_kinds_of_login_work(lake, start_gateway, tmp_path, monkeypatch):
    certificate, key = self_signed(tmp_path)
    config = f"""
        {PATIENT}
        [upstreams.trino]
        tls_certificate = "{certificate}"
        tls_key = "{key}"
        forwarded_headers = "send"
        principal_field = "email"
        [tenants.logins]
        alice = "acme"
        "bob@example.com" = "globex"
    """
    gateway = start_gateway(trino=lake.url(":".join(TRINO_LOGIN)), config=config)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate))
    logins = {
        "acme": trino.auth.BasicAuthentication(*TRINO_LOGIN),
        "globex": trino.auth.JWTAuthentication(trino_token(sub="8f3a", email="bob@example.com")),
    }
    for tenant, auth in logins.items():
        with gateway.connect_trino(http_scheme="https", auth=auth, user=None) as connection:
            cursor = connection.cursor()
            [[user, _]] = cursor.execute("SELECT current_user, r_name AS m FROM tpch.tiny.region LIMIT 1").fetchall()
        gateway.settle()
        record = gateway.record(cursor.query_id, tenant)
        assert (record["user"], record["coverage"], inputs(record)["m"]) == (user, "complete", ["tiny.region.r_name"])


def test_a_query_that_is_half_read_outlasts_a_handover(lake, start_gateway):
    gateway = start_gateway(trino=lake.url("reader"), config=PATIENT)
    old = gateway.child("relay")
    with gateway.connect_trino() as connection:
        cursor = connection.cursor()
        rows = cursor.execute("SELECT l_orderkey, l_comment, l_shipinstruct FROM tpch.tiny.lineitem, (VALUES 1, 2, 3)")
        first = rows.fetchone()
        gateway.settle()
        assert "is done" in gateway.hand_over()
        assert gateway.record(cursor.query_id)["status"] == "running"
        count = len([first, *rows.fetchall()])
    wait_for(lambda: has_ended(old), "the old relay to end")
    gateway.settle()
    record = gateway.record(cursor.query_id)
    assert count == 3 * lake.run("SELECT count(*) FROM tpch.tiny.lineitem")[0][0]
    assert (record["status"], record["rows"], record["check"]) == ("ok", count, "matches")
