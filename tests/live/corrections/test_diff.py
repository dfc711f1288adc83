"""`diff` through a real gateway."""

import json

import pytest

from gateway.cli import run
from lineage import label
from lineage.model.errors import NotFound
from lineage.model.execution import Viewer
from lineage.store import open_store
from tests.support.mcp_calls import call_tool
from tests.support.stamps import sent

TOTAL = "SELECT sum(revenue) FROM sales"
JOINED = "SELECT boss FROM sales {} regions ON name = region"
# Two statements, and all the aspects in which they differ.
PAIRS = [
    (f"{TOTAL} WHERE year = 1 AND id > 0", 'select SUM(s."revenue") total from sales s where s.id>0 and (year=1)', ""),
    (f"{TOTAL} WHERE id IN (1, 2)", f"{TOTAL} WHERE id IN (2, 1) -- note", ""),
    (JOINED.format("LEFT JOIN"), "SELECT boss FROM regions RIGHT JOIN sales ON region = name", ""),
    (TOTAL, "SELECT sum(cost) FROM sales", "outputs"),
    (TOTAL, "SELECT avg(revenue) FROM sales", "outputs"),
    ("SELECT revenue - cost FROM sales", "SELECT cost - revenue FROM sales", "outputs"),
    ("SELECT count(region) FROM sales", "SELECT count(DISTINCT region) FROM sales", "outputs"),
    ("SELECT count(*) FROM sales", "SELECT count(*) FROM regions", "sources"),
    (
        "SELECT id FROM sales UNION SELECT id FROM sales",
        "SELECT id FROM sales UNION ALL SELECT id FROM sales",
        "sources",
    ),
    (f"{TOTAL} WHERE year = 2025", f"{TOTAL} WHERE year = 2025 AND region = 'EU'", "filters"),
    (f"{TOTAL} WHERE year > 2024", f"{TOTAL} WHERE year >= 2024", "filters"),
    (f"{TOTAL} WHERE id = 1 AND year = 2", f"{TOTAL} WHERE id = 1 OR year = 2", "filters"),
    ("SELECT id FROM sales ORDER BY cost LIMIT 1", "SELECT id FROM sales ORDER BY cost DESC LIMIT 1", "filters"),
    (JOINED.format("JOIN"), JOINED.format("LEFT JOIN"), "joins"),
    (f"{TOTAL} GROUP BY year", f"{TOTAL} GROUP BY region", "grouping"),
    ("SELECT region FROM sales", "SELECT DISTINCT region FROM sales", "grouping"),
    (f"{TOTAL} WHERE year = 2025", f"{TOTAL} WHERE year = 2024", "literals"),
    (f"{TOTAL} WHERE year BETWEEN 1 AND 2", f"{TOTAL} WHERE year BETWEEN 2 AND 1", "literals"),
    (f"{TOTAL} WHERE id IN (1, 2)", f"{TOTAL} WHERE id IN (1, 2, 3)", "literals"),
    (f"{TOTAL} WHERE id = 1 AND year = 2", f"{TOTAL} WHERE year = 1 AND id = 2", "literals"),
    (f"{TOTAL} WHERE year = 1", "SELECT max(cost) FROM sales WHERE year = 2 GROUP BY id", "outputs grouping literals"),
]


def by_aspect(reply):
    return {each["aspect"]: each for each in reply["differences"]}


def unseen(reply):
    return {spot["code"]: spot["detail"] for spot in reply["blind_spots"]}


def test_each_pair_differs_in_exactly_its_aspects(db, client):
    found = [" ".join(by_aspect(client.diff(sent(db, a), sent(db, b)))) for a, b, _ in PAIRS]
    assert [(a, b, aspects) for (a, b, _), aspects in zip(PAIRS, found, strict=True)] == PAIRS


def test_a_difference_shows_only_what_the_other_side_lacks(db, client):
    a, b = sent(db, f"{TOTAL} WHERE year = 2025 AND id > 0"), sent(db, f"{TOTAL} s WHERE s.year = 2024")
    assert client.diff(a, b)["differences"] == [
        {"aspect": "filters", "a": ["id > ?"], "b": []},
        {"aspect": "literals", "a": ["year = 2025"], "b": ["year = 2024"]},
    ]


def test_a_view_that_was_replaced_shows_its_formulas(db, client):
    ids = []
    for formula in ("revenue - cost", "revenue + cost"):
        db.execute(f"CREATE OR REPLACE VIEW margins AS SELECT {formula} AS margin FROM sales")
        ids.append(sent(db, "SELECT sum(margin) FROM margins"))
    (difference,) = client.diff(*ids)["differences"]
    assert "revenue - " in difference["a"][0] and "revenue + " in difference["b"][0]


def test_bound_values_are_compared_within_a_tenant_and_never_exported(gateway, db, connect, client):
    sql = f"{TOTAL} WHERE region = %s"
    first, same, other = (sent(db, sql, [region]) for region in ("zqxj-eu", "zqxj-eu", "zqxj-us"))
    foreign = sent(connect("globex"), sql, ["zqxj-eu"])
    assert client.diff(first, same)["differences"] == []
    assert [*by_aspect(client.diff(first, other))] == ["parameters"]
    assert gateway.record(first)["parameters_hash"] != gateway.record(foreign)["parameters_hash"]
    with gateway.client() as operator:
        across = operator.diff(first, foreign)
    assert across["differences"] == [] and "parameters_not_comparable" in unseen(across)
    assert not any(b"zqxj-" in file.read_bytes() for file in gateway.data_dir.rglob("*") if file.is_file())
    with open_store(gateway.settings.store_location) as store:
        items = store.exports.claim("test", first[2:12], limit=100_000).items
        assert store.record(Viewer("acme"), first)["parameters_hash"]
    assert first in [item.record["query_id"] for item in items]
    assert not any("parameters_hash" in item.record or item.execution.parameters_hash for item in items)


def test_role_and_time_zone(db, client, schema):
    before = sent(db, "SELECT at::date FROM sales")
    db.execute("SET ROLE pg_read_all_data; SET TimeZone = 'Pacific/Auckland'")
    found = by_aspect(client.diff(before, sent(db, "SELECT at::date FROM sales")))
    assert (found["role"]["a"], found["role"]["b"]) == ("postgres", "pg_read_all_data")
    assert found["settings"]["b"] == {"TimeZone": "Pacific/Auckland"}


def test_the_writes_in_between_are_listed(db, connect, client):
    db.execute("UPDATE sales SET cost = 0")
    before = sent(db, TOTAL)
    with db.transaction():
        writes = [sent(db, "UPDATE sales SET revenue = 1"), sent(db, "DELETE FROM sales WHERE id = 1")]
        db.execute("INSERT INTO regions VALUES ('EU', 'Eve')")
    with db.transaction(force_rollback=True):
        db.execute("DELETE FROM sales")
    connect("globex").execute("UPDATE sales SET cost = 7")
    writes.append(sent(db, label("INSERT INTO sales (id) VALUES (9)", user_id="zoe")))
    after = sent(db, TOTAL)
    db.execute("TRUNCATE sales")
    for reply in (client.diff(before, after), client.diff(after, before)):
        (versions,) = reply["differences"]
        assert [write["query_id"] for write in versions["writes"]] == writes[::-1]
        assert (versions["writes"][0]["user_id"], versions["writes_truncated"]) == ("zoe", False)
    for _ in range(21):
        db.execute("INSERT INTO sales (id) VALUES (9)")
    assert client.diff(after, sent(db, TOTAL))["differences"][0]["writes_truncated"]


@pytest.mark.parametrize(
    ("a", "b", "code", "said"),
    [
        (f"{TOTAL} WHERE at < now()", None, "volatile", "now()"),
        ("SELECT * FROM recent", None, "volatile", "current_date"),
        ("SELECT id FROM sales LIMIT 1", None, "unordered", "ORDER BY"),
        (f"{TOTAL} WHERE region = 'password'", None, "masked_literals", "masked"),
        (TOTAL, None, "outside_writes", "another tenant's"),
        ("SELECT query_to_xml(boss, true, true, '') FROM regions", None, "dynamic_sql", ""),
        (f"{TOTAL} GROUP BY year + id", f"{TOTAL} GROUP BY year - id", "other_wording", "a has `+` where b has `-`"),
    ],
)
def test_where_nothing_differs_it_says_what_it_cannot_see(db, client, a, b, code, said):
    db.execute("CREATE VIEW recent AS SELECT id FROM sales WHERE at > current_date")
    reply = client.diff(sent(db, a), sent(db, b or a))
    assert reply["differences"] == [] and said in unseen(reply)[code]


def test_answers_are_compared_without_their_failed_attempts(gateway, db, client, schema, capsys):
    a, b = f"{schema}-a", f"{schema}-b"
    with pytest.raises(Exception, match="revenu"):
        db.execute(label("SELECT sum(revenu) FROM sales", answer_id=a))
    for answer_id, year in ((a, 2025), (b, 2024)):
        db.execute(label("SELECT boss FROM regions", answer_id=answer_id))
        db.execute(label(f"{TOTAL} WHERE year = {year}", answer_id=answer_id))
    reply = client.diff(a, b)
    assert reply["differences"] == [{"aspect": "literals", "a": ["year = 2025"], "b": ["year = 2024"]}]
    assert call_tool(gateway, "diff_queries", a=a, b=b)["structuredContent"]["differences"] == reply["differences"]
    assert run(["diff", a, b, "--json", "--data-dir", str(gateway.data_dir), "--tenant", "acme"]) == 0
    assert json.loads(capsys.readouterr().out) == reply
    assert run(["diff", a, b, "--url", gateway.api_url, "--token", gateway.token("acme")]) == 0
    assert "b  year = 2024" in capsys.readouterr().out


def test_a_wrong_or_foreign_id_is_named(gateway, db, connect, client):
    own, foreign = sent(db, TOTAL), sent(connect("globex"), TOTAL)
    for a, b, parameter in ((own, foreign, "b"), ("nothing", own, "a")):
        with pytest.raises(NotFound) as error:
            client.diff(a, b)
        assert error.value.members["parameter"] == parameter
    assert gateway.get("/api/v1/lineage/diff", a=own).json()["parameter"] == "b"
