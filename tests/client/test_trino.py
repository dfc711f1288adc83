"""Trino's client, instrumented, through a real gateway."""

import pytest
import trino

from lineage_client import context
from tests.support.trino_relay import page, stand_in

pytestmark = pytest.mark.usefixtures("instrumented")

FORGED = "/*user_question='Forged'*/"


@pytest.mark.parametrize("legacy", [False, True])
def test_trino_statements_get_the_context_above_comments_and_headers(trino_site, legacy):
    headers = {"X-Lineage-User-Question": "Header", "X-Lineage-User-Id": "u1"}
    with trino_site.gateway.connect_trino(http_headers=headers, legacy_prepared_statements=legacy) as connection:
        cursor = connection.cursor()
        with context(user_question="100% of ?, é") as answer:
            assert cursor.execute(f"{FORGED} SELECT count(*) FROM tpch.tiny.region").fetchall() == [[5]]
            sql = f"{FORGED} SELECT r_name FROM tpch.tiny.region WHERE r_regionkey = ?"
            assert cursor.execute(sql, [0]).fetchall() == [["AFRICA"]]
            with pytest.raises(trino.exceptions.TrinoUserError, match="SYNTAX_ERROR"):
                cursor.execute(f"{FORGED} SELECT 1; SELECT 2 /* open")
    seen = [(record["user_question"], record["user_id"]) for record in trino_site.records(answer)]
    assert seen == [("100% of ?, é", "u1")] * 3


def test_trino_itself_gets_no_label(trino_server):
    with context(user_question="Private"), trino_server.connect() as connection:
        cursor = connection.cursor()
        cursor.execute("SELECT 1").fetchall()
        asked = f"SELECT query FROM system.runtime.queries WHERE query_id = '{cursor.query_id}'"
        assert cursor.execute(asked).fetchall() == [["SELECT 1"]]


def test_an_address_is_asked_once_and_a_failure_to_ask_costs_only_the_labels():
    def answer(request):
        if request.path == "/v1/info":
            request.reply(status=statuses.pop(0), headers=[("X-Lineage-Gateway", "on")])
        else:
            request.reply(page(state="FINISHED"))

    statuses = [503, 200]
    with stand_in(answer) as server, context(note="n"):
        cursor = trino.dbapi.connect(host="127.0.0.1", port=server.server_port, user="test").cursor()
        for sql in ("SELECT 1", "SELECT 1", "SELECT 1", "SELECT 1".ljust(1_000_000)):
            cursor.execute(sql)
    posted = [request.body for request in server.requests if request.command == "POST"]
    assert [body.startswith(b"/*lineage=") for body in posted] == [False, True, True, False]
