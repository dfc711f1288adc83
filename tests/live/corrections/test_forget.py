"""`forget` and `graph.share_questions` through a real gateway."""

import json

import httpx
import pytest

from gateway.cli import run
from lineage import Client, label
from lineage.database.sqlite import SqliteDatabase
from lineage.model.errors import Forbidden
from tests.support.mcp_calls import call_tool
from tests.support.stamps import sent
from tests.support.waiting import wait_for

READ = "SELECT revenue FROM sales"


def eraser(gateway, tenant="acme"):
    return Client(gateway.api_url, gateway.token(tenant, scopes=["erase"]))


def files_with(gateway, mark):
    return [file.name for file in gateway.data_dir.rglob("*") if file.is_file() and mark.encode() in file.read_bytes()]


def test_open_connections_do_not_store_the_question_again(gateway, db, connect, schema):
    mark, ann = "wvkqone", f"ann/{schema}"
    at_startup = connect(options=f"-c lineage.user_id={ann} -c lineage.user_question={mark}startup")
    at_startup.execute(READ)
    db.execute(f"SET lineage.user_question = 'Is {mark}set due?'")
    db.execute(f"SET lineage.user_id = '{ann}'")
    db.execute(f"BEGIN; SET LOCAL lineage.note = '{mark}note'; SAVEPOINT s")
    open_write = sent(db, f"UPDATE sales SET region = '{mark}literal' WHERE id = %s", [1])
    assert gateway.record(open_write)["parameters_hash"] and files_with(gateway, mark)
    with eraser(gateway) as client:
        reply = client.forget(ann)
        assert (reply["statements"], reply["warnings"]) == (7, [])
        assert not files_with(gateway, mark)
        db.execute("ROLLBACK TO s; COMMIT")
        later = [client.query(sent(each, READ)) for each in (db, at_startup)]
        assert [(each["user_id"], each["user_question"], each["erased"]) for each in later] == [(ann, None, False)] * 2
        assert client.query(open_write)["parameters_hash"] is None
        assert not files_with(gateway, mark)
        db.execute("SET lineage.user_question = 'A new one'")
        assert client.query(sent(db, READ))["user_question"] == "A new one"


def test_the_backlog_of_the_journal_is_erased_as_it_is_recorded(gateway, db, schema):
    mark, recorder = "wvkqtwo", gateway.child("recorder")
    gateway.settle()
    with eraser(gateway) as client:
        with holding_the_lock(gateway):  # The recorder must not be stopped while it holds the store's lock.
            recorder.suspend()
        try:
            db.execute(f"SET lineage.user_question = '{mark}'")
            db.execute(f"SET lineage.user_id = '{schema}'")
            name = sent(db, f"{READ} WHERE region = '{mark}'")
            reply = client.forget(schema, compact=False)
            later = sent(db, READ)
        finally:
            recorder.resume()
        assert reply["pending"] and {"journal", "free_space"} <= {each["code"] for each in reply["not_reached"]}
        assert client.query(name)["erased"] and client.query(later)["user_question"] is None
    wait_for(lambda: not files_with(gateway, mark), "the journal to be erased", timeout=10)


def holding_the_lock(gateway):
    return SqliteDatabase(gateway.data_dir / "store.sqlite").write()


def test_it_needs_the_scope_and_changes_one_tenant(gateway, db, connect, client, schema, capsys):
    sql = label(READ, user_id=schema, user_question="Mine")
    own, foreign = sent(db, sql), sent(connect("globex"), sql)
    with pytest.raises(Forbidden, match="scope `erase`"):
        client.forget(schema)
    with eraser(gateway, "*") as operator, pytest.raises(Forbidden, match="acme, globex"):
        operator.forget(schema)
    headers = {"Authorization": f"Bearer {gateway.token('acme', scopes=['erase'])}"}
    assert httpx.delete(f"{gateway.api_url}/api/v1/people/%20", headers=headers).status_code == 400
    assert httpx.get(f"{gateway.api_url}/api/v1/people/{schema}", headers=headers).status_code == 405
    assert not gateway.record(own)["erased"]
    command = ["forget", "--data-dir", str(gateway.data_dir), "--tenant", "acme", "--user-id"]
    assert run([*command, schema]) == 0
    assert "Erased 1 statement in the tenant acme." in capsys.readouterr().out
    assert [gateway.record(name)["user_question"] for name in (own, foreign)] == [None, "Mine"]
    assert run([*command, "nobody", "--json"]) == 0
    assert "No recorded statement" in json.loads(capsys.readouterr().out)["warnings"][0]


def test_unshared_questions_stay_out_of_search_and_of_every_tool(gateway, db, connect, client, schema):
    question, node = "Whom do the wvkqthree layoffs hit?", f"{schema}.sales.revenue"
    read = sent(db, label(READ, user_question=question, answer_id=schema))
    connect().execute(f"SET lineage.user_question = '{question}'")
    setting = "SELECT set_config('lineage.user_question', '{}', true) FROM sales"
    sets = [f"{schema}-0", f"{schema}-1"]
    for name, text in zip(sets, (question, "Another"), strict=True):
        db.execute(label(setting.format(text), query_id=name))
    fix = sent(db, label("UPDATE sales SET revenue = 0", user_question=question))
    after = sent(db, READ)
    assert client.query(read)["user_question"] == question
    assert client.catalog("wvkqthree")["results"] == client.find("wvkqthree")["results"] == []
    assert "wvkqthree" not in str(client.find("sales revenue layoffs", limit=50))
    calls = {
        "get_query_lineage": {"query_id": read},
        "get_answer": {"answer_id": schema},
        "list_queries": {"kind": "all"},
        "search_catalog": {"query": ""},
        "find_data": {"query": "revenue layoffs"},
        "trace_lineage": {"node": node, "direction": "down"},
        "impact_analysis": {"node": node},
        "diff_queries": {"a": read, "b": after},
        "list_affected": {"query_id": fix},
    }
    for name, arguments in calls.items():
        result = call_tool(gateway, name, **arguments)
        assert not result.get("isError") and "wvkqthree" not in str(result), name
    assert "wvkqthree" not in str(call_tool(gateway, "diff_queries", a=sets[0], b=sets[1])["structuredContent"])
    assert READ in str(call_tool(gateway, "get_query_lineage", query_id=read))
    assert call_tool(gateway, "list_queries", q="wvkq")["isError"]
    assert "wvkqthree" not in str(call_tool(gateway, "trace_lineage", node="question:Whom do the"))
