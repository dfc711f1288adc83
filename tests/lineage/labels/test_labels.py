from random import Random
from urllib.parse import unquote

import psycopg2
import pytest

from lineage.labels import from_comments, from_pairs, label
from lineage.labels.claims import MAX_COLUMN_NOTES, MAX_ERRORS
from lineage.sqltext import mask_secrets, statements
from lineage_client.labels import LIMITS
from tests.support.sqltexts import awkward

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


def claims(sql, dialect="postgres"):
    return from_comments(statements(sql, dialect)[0].comments)


def test_label_writes_sqlcommenter():
    sql = label("SELECT 1", user_question="Why so?", agent_pipeline=["a", "b"], note=None)
    assert sql == "/*agent_pipeline='a%2Cb',user_question='Why%20so%3F'*/ SELECT 1"
    assert label("SELECT 1") == "SELECT 1"
    assert label("SELECT 1", note="a b", escape_percent=True) == "/*note='a%%20b'*/ SELECT 1"
    with pytest.raises(ValueError, match="'question' is not a label"):
        label("SELECT 1", question="Why?")


@pytest.mark.parametrize("dialect", ["postgres", "trino"])
def test_any_text_comes_back(dialect):
    random = Random(1)
    for _ in range(200):
        labels = {"user_question": "q%20 password" + awkward(random), "note.Total é": "n" + awkward(random)}
        sql = label(random.choice(["SELECT 1", "SELECT 1;", "SELECT 1 -- c", "SELECT a LIKE '%s'"]), **labels)
        assert claims(mask_secrets(sql, dialect), dialect) == (labels, (), {})


def test_drivers_take_a_label_with_and_without_parameters(database):
    question = "100% of %s, %(a)s and $1? */ '; -- é"
    with database.connect() as new, psycopg2.connect(database.url) as old:
        for cursor in (new.cursor(), old.cursor()):
            for tail, values in (("", None), (", %s", [1]), (", %(a)s; -- c", {"a": 1}), (", 'a' LIKE '%s'", None)):
                cursor.execute(label("SELECT current_query()" + tail, user_question=question), values)
                assert claims(cursor.fetchone()[0]).labels == {"user_question": question}
    old.close()


def test_the_first_comment_wins_and_foreign_keys_are_ignored():
    found = claims(f"/*note='app'*/ SELECT 1 /*db_driver='x', note='model' , traceparent='{TRACEPARENT}'*/")
    assert found == ({"note": "app", "traceparent": TRACEPARENT}, (), {})


@pytest.mark.parametrize(
    ("pair", "error"),
    [
        ("user_question='%ff'", "user_question: not percent-encoded UTF-8"),
        ("user_question='50% off'", "user_question: not percent-encoded UTF-8"),
        ("user_question='it's'", "user_question: not in the form name='value'"),
        ("user_question=bare", "user_question: not in the form name='value'"),
        ("source = 'web'", "source: not in the form name='value'"),
        ("traceparent='00-1-2-01'", "traceparent: not a W3C traceparent"),
        ("consumer='sales'", "consumer: not dashboard:NAME, model:NAME or feature_view:NAME"),
        (f"query_id='{'a' * 513}'", "query_id: longer than 512 characters"),
        ("tenant_id='other'", "tenant_id: only a login mapped to * may name its tenant, at startup or in a header"),
    ],
)
def test_a_bad_label_is_named_and_the_rest_are_kept(pair, error):
    assert from_comments((f"{pair},session_id='it\\'s'",)) == ({"session_id": "it's"}, (error,), {})


def test_pairs_from_headers_and_settings():
    headers = [("User-Question", "Gr%C3%B6%C3%9Fe+%00"), ("Agent-Pipeline", " a, ,b"), ("Colour", "red")]
    labels = {"user_question": "Größe+\ufffd", "agent_pipeline": "a,b"}
    assert from_pairs(headers, encoded=True) == (labels, ("colour: not a label",), {})
    assert from_pairs([("note", "50%20"), ("source", "a"), ("source", "")]).labels == {"note": "50%20"}


def test_caps():
    found = from_pairs([("user_question", "q" * 1_000_000)] + [(f"note.c{number}", "n") for number in range(999)])
    assert found.labels["user_question"] == "q" * LIMITS["user_question"]
    assert len(found.labels) == 1 + MAX_COLUMN_NOTES
    assert len(found.errors) == MAX_ERRORS
    assert found.errors[0] == "user_question: cut to 16000 characters"


@pytest.mark.parametrize(
    ("comment", "client"),
    [
        ('{"app": "dbt", "node_id": "model.shop.sales"}', {"tool": "dbt", "model": "model.shop.sales"}),
        ('{"app": "dbt", "connection_name": "master"}', {"tool": "dbt"}),
        ("Metabase:: userID: 12 queryType: MBQL queryHash: 0a", {"tool": "metabase", "tool_user": "12"}),
        ("Metabase", {"tool": "metabase"}),
        (
            "query_id: 7, Username: ana@example.com, Queue: queries, Job ID: 1, Query Hash: 0a, Scheduled: True",
            {"tool": "redash", "tool_user": "ana@example.com"},
        ),
        ("[SQL LAB] ana 2026-01-05T10:00:00", {"tool": "superset", "tool_user": "ana"}),
        ("""Looker Query Context '{"user_id":12,"history_slug":"0a"}'""", {"tool": "looker", "tool_user": "12"}),
        (
            '{"user":"@ana","email":"ana@example.com","url":"https://modeanalytics.com/acme/reports/r1/runs/2"}',
            {"tool": "mode", "tool_user": "ana@example.com", "dashboard": "r1"},
        ),
        ('Hex query metadata: {"categories": ["Ops"], "project_id": "p1"}', {"tool": "hex", "dashboard": "p1"}),
        ('{ "tableau-query-origins": { "workbook-luid": "w1" } }', {"tool": "tableau", "dashboard": "w1"}),
        ('{"app": "dbt", "node_id": ["odd"]}', {"tool": "dbt"}),
        ("Looker Query Context 'cut", {"tool": "looker"}),
        ("Metabase is slow on this one", {}),
        pytest.param('{"a":' * 5_000, {}, id="deep"),
    ],
)
def test_tools(comment, client):
    assert from_comments((comment,)) == ({}, (), client)


def test_percent_encoding_is_read_as_urllib_reads_it():
    chance = Random(1)
    pieces = ["%20", "%3d", "%3D", "%c3%A9", "%ff", "%0A", "%25", "=", "=41", "=\n", "\r\n", " ", "\t", "_", "é", "a"]
    for _ in range(2000):
        text = "x" + "".join(chance.choices(pieces, k=chance.randrange(8)))
        found = from_pairs([("note", text)], encoded=True)
        if "%ff" in text:
            assert found.errors == ("note: not percent-encoded UTF-8",)
        else:
            assert found.labels == {"note": unquote(text)}
