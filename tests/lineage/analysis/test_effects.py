"""What no experiment can show of triggers, rules, keys and policies: how the record tells of them."""

import json
from dataclasses import replace

import pytest

from lineage import Catalog, analyze
from lineage.analysis import analyze_script, analyze_statement
from lineage.model.catalog import Relation
from lineage.model.names import TableName
from lineage.model.table_logic import UNREAD, Policy, Rule, TableLogic, Trigger

TABLES = """
CREATE TABLE src (id int, a text, b text); CREATE TABLE t (id int PRIMARY KEY, a text, b text);
CREATE TABLE log (a text);
CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN INSERT INTO log VALUES (NEW.a || 'Secret'); RETURN NEW; END $$;
"""
LOGGED = "CREATE TRIGGER logged AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION logged('Secret');"
COPY_ALL = "INSERT INTO t SELECT * FROM src"
T = TableName("db", "public", "t")


def last(script):
    record = analyze_script(TABLES + script)[-1].to_dict()
    assert "secret" not in json.dumps(record).lower()
    return record


def inputs(columns):
    return {each["output"]: [f"{one['table']}.{one['column']}" for one in each["inputs"]] for each in columns}


def writes(record):
    assert record["gaps"] == []
    return [(each["table"], each.get("via"), inputs(each["column_lineage"])) for each in record["writes"]]


def written(record):
    return [table.removeprefix("public.") for table, _, _ in writes(record)]


def followed(record):
    return [f"{each['kind']} {each['name']}" for each in record.get("followed", [])]


def test_a_trigger_makes_an_inferred_write():
    record = last(LOGGED + COPY_ALL)
    assert writes(record)[1] == ("public.log", "public.t.logged", {"a": ["src.a"]})
    assert [each.get("inferred") for each in record["writes"]] == [None, True]
    assert sorted(followed(record)) == ["function public.logged", "trigger public.t.logged"]


@pytest.mark.parametrize(
    "diversion",
    [
        "CREATE TRIGGER it INSTEAD OF INSERT ON v FOR EACH ROW EXECUTE FUNCTION logged()",
        "CREATE RULE it AS ON INSERT TO v DO INSTEAD INSERT INTO log VALUES (NEW.a)",
    ],
)
def test_a_target_that_gets_no_rows_is_no_write(diversion):
    record = last(f"CREATE VIEW v AS SELECT * FROM t; {diversion}; INSERT INTO v SELECT * FROM src")
    assert record["target"]["table"] == "public.v"
    assert writes(record) == [("public.log", "public.v.it", {"a": ["src.a"]})]


def test_a_generated_column_comes_from_its_own_row():
    script = "ALTER TABLE t ADD c text GENERATED ALWAYS AS (a || b) STORED;"
    record = last(script + COPY_ALL)
    assert inputs(record["column_lineage"])["c"] == ["t.a", "t.b"]
    assert (record["upstream_tables"], followed(record)) == (["public.src"], ["generated_column public.t.c"])
    assert followed(last(script + "UPDATE t SET id = 1")) == []


def test_one_of_a_temporary_table_comes_from_what_filled_it():
    script = "CREATE TEMP TABLE w (a text, c text GENERATED ALWAYS AS (upper(a)) STORED);"
    record = last(script + "INSERT INTO w SELECT b FROM src; SELECT c FROM w")
    assert inputs(record["column_lineage"]) == {"c": ["src.b"]}


def test_a_virtual_column_is_computed_when_it_is_read():
    script = "ALTER TABLE t ADD c text GENERATED ALWAYS AS (upper(a)) VIRTUAL;"
    record = last(script + "SELECT c FROM t")
    assert (inputs(record["column_lineage"]), followed(record)) == (
        {"c": ["t.c", "t.a"]},
        ["generated_column public.t.c"],
    )
    assert followed(last(script + "SELECT b FROM t")) == []


def test_a_default_without_lineage_adds_nothing():
    record = last("ALTER TABLE t ALTER b SET DEFAULT now() || 'Secret'; INSERT INTO t (id) SELECT id FROM src")
    assert (writes(record), followed(record)) == ([("public.t", None, {"id": ["src.id"]})], [])


FROM_SOURCE = (
    "CREATE FUNCTION any_b() RETURNS text RETURN (SELECT min(b) FROM src); ALTER TABLE t ALTER b SET DEFAULT any_b();"
)


@pytest.mark.parametrize(
    ("statement", "uses_default"),
    [
        ("INSERT INTO t DEFAULT VALUES", True),
        ("INSERT INTO t VALUES " + "(1, 'a', 'b'), " * 3000 + "(1, 'a', DEFAULT)", True),
        ("INSERT INTO t VALUES (DEFAULT, 'a', 'b')", False),
        ("UPDATE t SET (a, b) = ('a', DEFAULT)", True),
        ("MERGE INTO t USING log ON false WHEN NOT MATCHED THEN INSERT DEFAULT VALUES", True),
        ("MERGE INTO t USING log ON false WHEN NOT MATCHED THEN DO NOTHING", False),
        ("COPY t (id) FROM STDIN", True),
        ("COPY t FROM STDIN", False),
        ("COPY t FROM STDIN (DEFAULT 'x')", True),
        ("CREATE VIEW v AS SELECT b AS c FROM t; INSERT INTO v VALUES (DEFAULT)", True),
        ("CREATE VIEW v AS TABLE t; ALTER VIEW v ALTER b SET DEFAULT 'b'; INSERT INTO v (id) VALUES (1)", False),
    ],
    ids=lambda value: str(value)[:50],
)
def test_when_a_default_is_used(statement, uses_default):
    assert inputs(last(FROM_SOURCE + statement)["column_lineage"]).get("b", []) == ["src.b"] * uses_default


def test_copy_fires_triggers_but_no_rules():
    script = LOGGED + "CREATE RULE r AS ON INSERT TO t DO INSTEAD NOTHING;"
    assert (written(last(script + "COPY t FROM STDIN")), written(last(script + COPY_ALL))) == (["t", "log"], [])


def test_each_branch_is_kept():
    record = last(COPY_ALL + " ON CONFLICT (id) DO UPDATE SET a = excluded.b")
    branches = [(each["action"], inputs(each["column_lineage"])["a"]) for each in record["writes"][0]["branches"]]
    assert branches == [("insert", ["src.a"]), ("update", ["src.b"])]
    assert "branches" not in last(COPY_ALL)["writes"][0]


@pytest.mark.parametrize(("firing", "tables"), [("", ["t"]), ("REPLICA", ["t", "log"]), ("ALWAYS", ["t", "log"])])
def test_a_replica_fires_other_triggers(firing, tables):
    script = f"{LOGGED} ALTER TABLE t ENABLE {firing} TRIGGER logged; SET session_replication_role = replica;"
    assert written(last(script + COPY_ALL)) == tables


def test_only_leaves_the_children_alone():
    script = "CREATE TABLE child () INHERITS (t);" + LOGGED.replace(" ON t ", " ON child ")
    statements = ["UPDATE t SET a = b", "UPDATE ONLY t SET a = b", COPY_ALL]
    assert [written(last(script + each)) for each in statements] == [["t", "log", "child"], ["t"], ["t"]]


def test_a_trigger_of_many_partitions_is_followed_once():
    partitions = "".join(f"CREATE TABLE p{n} PARTITION OF p FOR VALUES IN ({n});" for n in range(40))
    script = f"CREATE TABLE p (LIKE t) PARTITION BY LIST (id); {partitions}" + LOGGED.replace(" ON t ", " ON p ")
    record = last(script + "INSERT INTO p TABLE src")
    assert writes(record)[1:] == [("public.log", "public.p.logged", {"a": ["src.a"]})]


def test_triggers_in_a_cycle_come_to_an_end():
    script = f"""{LOGGED}
        CREATE FUNCTION back() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN UPDATE t SET a = b, b = NEW.a; RETURN NEW; END $$;
        CREATE TRIGGER back BEFORE INSERT ON log FOR EACH ROW EXECUTE FUNCTION back();"""
    found = {via: columns for _, via, columns in writes(last(script + COPY_ALL))}
    assert set(found["public.t.logged"]["a"]) == set(found["public.log.back"]["b"]) == {"src.a", "t.b"}


def test_what_an_after_trigger_reads_does_not_feed_the_target():
    script = LOGGED + "CREATE RULE r AS ON INSERT TO log DO ALSO DELETE FROM src WHERE b = NEW.a;"
    target = last(script + "INSERT INTO t VALUES (1)")["writes"][0]
    assert target["upstream_datasets"] == []


def test_a_check_reads_and_does_not_filter():
    script = "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t FOR INSERT WITH CHECK (a IN (TABLE log));"
    log, _ = last(script + COPY_ALL)["sources"]
    assert (log["columns_read"], log["filter_columns"], log["inferred"]) == (["a"], [], True)


@pytest.mark.parametrize(
    ("script", "code"),
    [
        ("CREATE TRIGGER it AFTER INSERT ON t EXECUTE FUNCTION missing()", "user_function"),
        ("CREATE RULE it AS ON INSERT TO t DO ALSO INSERT INTO t VALUES (1)", "unreadable_definition"),
        ("CREATE RULE it AS ON INSERT TO t DO ALSO INSERT 'Secret'", "unreadable_definition"),
    ],
)
def test_the_rest_of_the_record_stands_beside_a_gap(script, code):
    record = last(f"{script}; {COPY_ALL}")
    assert ([gap["code"] for gap in record["gaps"]], inputs(record["column_lineage"])["a"]) == ([code], ["src.a"])
    assert "public.t.it" in record["gaps"][0]["detail"]


@pytest.mark.parametrize(
    "logic",
    [
        TableLogic(generated={"a": UNREAD}),
        TableLogic(rules=(Rule("r", "update", actions=(UNREAD,)),)),
        TableLogic(row_security=True, policies=(Policy("p", using=UNREAD),)),
        TableLogic(
            triggers=(Trigger("t", T._replace(name="moddatetime"), "before", ("update",), True, arguments=None),)
        ),
    ],
)
def test_a_text_that_was_not_read_is_a_gap(logic):
    catalog = Catalog([Relation(T, "table", {"id": "int", "a": "text"}, logic=logic)])
    lineage = analyze("UPDATE t SET id = 1", catalog=catalog).lineage
    assert [gap.code for gap in lineage.gaps] == ["unreadable_definition"]


@pytest.mark.parametrize("row_security", [False, True])
def test_the_role_is_asked_for_only_under_row_security(row_security):
    asked = []

    class Watched(Catalog):
        def setting(self, name):
            asked.append(name)

    logic = replace(TableLogic(policies=(Policy("p", using="id > 0"),)), row_security=row_security)
    catalog = Watched([Relation(T, "table", {"id": "int"}, logic=logic)])
    analyze_statement("SELECT id FROM t", "postgres", catalog, database="db", search_path=["public"], dataset=str)
    assert asked == ["role"] * row_security


def test_a_catalog_file_may_hold_it_all():
    body = "BEGIN INSERT INTO log VALUES (OLD.a); RETURN NULL; END"
    trigger = {"name": "t", "function": "db.public.f", "timing": "AFTER", "events": ["DELETE"], "for_each_row": True}
    key = {"name": "k", "columns": ["a"], "references": "db.public.t", "referenced_columns": ["a"]}
    document = {
        "tables": {f"db.public.{name}": ["a"] for name in ("t", "u", "log")},
        "routines": {"db.public.f": {"result": "trigger", "language": "plpgsql", "body": body}},
        "triggers": {"db.public.u": [trigger]},
        "foreign_keys": {"db.public.u": [key | {"on_delete": "CASCADE"}]},
    }
    assert sorted(written(analyze("DELETE FROM t", catalog=Catalog.from_dict(document)).to_dict())) == ["log", "t", "u"]


@pytest.mark.parametrize(
    "trigger",
    [
        "EXECUTE FUNCTION touch()",
        "WHEN (NEW.a <> OLD.a) EXECUTE FUNCTION touch()",
        "WHEN (NEW.a <> OLD.a) EXECUTE FUNCTION moddatetime(b)",
    ],
)
def test_a_constant_that_only_a_branch_sets_is_written(trigger):
    script = f"""
        CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN IF NEW.a <> OLD.a THEN NEW.b := now(); END IF; RETURN NEW; END $$;
        CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW {trigger};"""
    assert inputs(last(script + "UPDATE t SET a = 'a'")["column_lineage"]) == {"a": [], "b": ["t.b"]}


def test_returning_the_row_reads_none_of_it():
    [source] = last(LOGGED + "UPDATE t SET id = 1")["sources"]
    assert source["columns_read"] == ["a"]


def test_the_condition_of_a_rule_may_leave_out_new():
    record = last("CREATE RULE r AS ON INSERT TO t WHERE b > '' DO INSERT INTO log VALUES (NEW.a);" + COPY_ALL)
    assert (written(record), record["sources"][0]["filter_columns"]) == (["t", "log"], ["b"])


def test_a_new_column_is_filled():
    added = "ADD c text DEFAULT any_b(), ADD d text GENERATED ALWAYS AS (upper(a)) STORED, ADD e int DEFAULT 1;"
    assert writes(last(f"{FROM_SOURCE} ALTER TABLE log {added}")) == [
        ("public.log", "public.log.c", {"c": ["src.b"]}),
        ("public.log", "public.log.d", {"d": ["log.a"]}),
    ]
    record = last(f"{FROM_SOURCE} CREATE TEMP TABLE w AS SELECT a FROM t; ALTER TABLE w {added} SELECT c, d FROM w")
    assert inputs(record["column_lineage"]) == {"c": ["src.b"], "d": ["t.a"]}


@pytest.mark.parametrize(
    ("change", "tables"),
    [("DROP FUNCTION logged CASCADE", ["t"]), ("ALTER FUNCTION logged RENAME TO former", ["t", "log"])],
)
def test_a_trigger_stays_with_its_function_and_not_with_the_name(change, tables):
    other = "CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN DELETE FROM src; RETURN NEW; END';"
    assert written(last(f"{LOGGED} {change}; {other} {COPY_ALL}")) == tables


@pytest.mark.parametrize(
    "swap",
    [
        "ALTER TABLE log RENAME TO former; CREATE TABLE log (a text)",
        "ALTER TABLE log RENAME a TO former; ALTER TABLE log ADD a text",
    ],
)
def test_a_policy_is_not_tied_to_whatever_takes_a_name(swap):
    policy = "ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON t USING (b IN (SELECT a FROM log));"
    assert [gap["code"] for gap in last(f"{policy} {swap}; TABLE t")["gaps"]] == ["unreadable_definition"]
