"""Every way of writing a row is traced to its statement, on both versions of PostgreSQL."""

import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import psycopg
import pytest

from lineage import label
from lineage.stamps import script
from tests.support.engines import unique_name
from tests.support.stamps import last_id, sent, stamped_site, write_script
from tests.support.waiting import wait_for


@pytest.fixture(scope="module")
def site(each_postgres, tmp_path_factory):
    with stamped_site(each_postgres, tmp_path_factory.mktemp("stamps")) as site:
        yield site


@pytest.fixture
def db(site):
    notices = []
    with site.connect() as connection:
        connection.add_notice_handler(lambda notice: notices.append(notice.message_primary))
        yield connection
    assert notices == []


def test_each_field_has_its_own_statement_question_sources_and_notes(site, db):
    t, facts = site.table(values=True), site.table("id int PRIMARY KEY, amount int")
    db.execute(f"INSERT INTO {facts} VALUES (1, 40), (2, 2)")
    insert = sent(db, label(f"INSERT INTO {t} VALUES (7, 'x', 1)", source="sec.gov"))
    labels = {"user_question": "Why?", "agent_pipeline": "one,two", "note": "all", "note.b": "just b"}
    update = sent(db, label(f"UPDATE {t} SET a = 'x', b = (SELECT sum(amount) FROM {facts})", **labels))
    nothing = sent(db, f"UPDATE {t} SET b = 42")

    a, b = (site.row(t, 7)["fields"][name] for name in "ab")
    assert (a["query_id"], a["source"], a["inputs"], a["new"]) == (insert, "sec.gov", [], "x")
    assert (b["query_id"], b["user_question"], b["agent_pipeline"]) == (update, "Why?", ["one", "two"])
    assert (b["note"], b["column_note"], b["transformation"], b["since"]) == ("all", "just b", "SUM", b["written_at"])
    assert [(each["table"], each["column"]) for each in b["inputs"]] == [(facts, "amount")]
    assert {"dataset": site.dataset(facts), "version": 1} in b["parents"]
    assert site.rows(update)["rows"] == [
        {"dataset": site.dataset(t), "key": {"id": 7}, "columns": ["b"], "operation": "update", "stamp": b["stamp"]}
    ]
    assert site.rows(nothing)["rows"] == []

    delete = sent(db, f"DELETE FROM {t}")
    assert site.row(t, 7)["deleted"] is True
    assert site.history(t, 7, "b", "query_id", "old", "new") == [(insert, ..., 1), (update, 1, 42), (delete, 42, ...)]
    assert site.row(t, 7, limit=2)["fields"]["b"]["history_truncated"]


def test_rows_from_before_stamping_and_from_outside_say_so(site, db):
    t = unique_name("t")
    site.run(f"CREATE TABLE {t} (id int PRIMARY KEY, a text, b int); INSERT INTO {t} VALUES (1, 'x', 1), (2, 'y', 2)")
    before = site.run(f"SELECT xmin::text, ctid::text FROM {t}")
    site.stamp(t)
    assert site.run(f"SELECT xmin::text, ctid::text FROM {t}") == before
    site.run(f"UPDATE {t} SET a = 'z' WHERE id = 1")
    update = sent(db, f"UPDATE {t} SET b = 5 WHERE id = 1")
    assert site.writers(t, 1) == {"id": "before_stamping", "a": "outside", "b": update}
    assert set(site.writers(t, 2).values()) == {"before_stamping"}
    assert site.history(t, 1, "b", "old", "new") == [(..., ...)]
    assert site.get(t, 3).status_code == 404


def test_prepared_pipelined_and_several_statements_in_a_message(site, db):
    t = site.table()
    with db.pipeline():
        for key in range(3):
            db.execute(label(f"INSERT INTO {t} VALUES (%s, 'a', 0)", note="piped"), [key], prepare=True)
    db.execute(f"PREPARE p AS UPDATE {t} SET b = $1 WHERE id = 0")
    executed = sent(db, "EXECUTE p(9)")
    db.execute(f"UPDATE {t} SET a = 'first' WHERE id = 1; UPDATE {t} SET b = 2 WHERE id = 1")
    inserts = [site.writers(t, key)["id"] for key in range(3)]
    assert [[row["key"]["id"] for row in site.rows(each)["rows"]] for each in inserts] == [[0], [1], [2]]
    assert site.writers(t, 0)["b"] == executed
    writers = site.writers(t, 1)
    assert "first" in site.gateway.record(writers["a"])["query"]["sql"]
    assert writers["b"] == last_id(db)


def test_copy_is_listed_page_by_page(site, db):
    t = site.table()
    with db.cursor().copy(f"COPY {t} FROM STDIN") as copy:
        for key in range(25):
            copy.write_row((key, "a", None))
    keys, cursor = [], ""
    while cursor is not None:
        page = site.rows(last_id(db), limit=10, cursor=cursor)
        keys, cursor = keys + [row["key"]["id"] for row in page["rows"]], page["next_cursor"]
    assert keys == list(range(25))


def test_upsert_merge_and_modifying_ctes(site, db):
    t = site.table()
    first = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 1), (3, 'c', 3), (4, 'd', 4)")
    upsert = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 9), (2, 'b', 2) ON CONFLICT (id) DO UPDATE SET b = excluded.b")
    merge = sent(
        db,
        f"""MERGE INTO {t} USING (VALUES (2), (3), (5)) s (k) ON id = k WHEN MATCHED AND k = 3 THEN DELETE
        WHEN MATCHED THEN UPDATE SET a = 'm' WHEN NOT MATCHED THEN INSERT VALUES (k, 'n', 0)""",
    )
    again = sent(db, f"WITH d AS (DELETE FROM {t} WHERE id = 4 RETURNING *) INSERT INTO {t} SELECT * FROM d")
    assert site.writers(t, 1) == {"id": first, "a": first, "b": upsert}
    assert site.writers(t, 2) == {"id": upsert, "a": merge, "b": upsert}
    changed = {row["key"]["id"]: row["operation"] for row in site.rows(merge, limit=3)["rows"]}
    assert changed == {2: "update", 3: "delete", 5: "insert"}
    assert site.history(t, 4, "a", "query_id", "operation")[1:] == [(again, "delete"), (again, "insert")]


def test_functions_cascades_and_the_users_own_triggers(site, db):
    t = site.table(values=True)
    child = site.table(f"id int PRIMARY KEY, parent int REFERENCES {t} ON DELETE SET NULL")
    site.run(f"""
        CREATE FUNCTION {t}_after() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN UPDATE {t} SET a = upper(a) WHERE id = NEW.id; RETURN NULL; END $$;
        CREATE FUNCTION {t}_before() RETURNS trigger LANGUAGE plpgsql AS $$
            BEGIN DELETE FROM {t} WHERE id = NEW.id; RETURN NEW; END $$;
        CREATE TRIGGER a AFTER INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_after();
        CREATE TRIGGER b BEFORE INSERT ON {t} FOR EACH ROW EXECUTE FUNCTION {t}_before();
        CREATE FUNCTION {t}_add(a text) RETURNS void LANGUAGE sql AS 'INSERT INTO {t} VALUES (1, a, 0)'""")
    call = sent(db, f"SELECT {t}_add('x')")
    db.execute(f"INSERT INTO {child} VALUES (1, 1)")
    replace = sent(db, f"INSERT INTO {t} VALUES (1, 'y', 0)")
    own = [{"table": t, "column": "a", "schema": "public", "dataset": site.dataset(t)}]
    assert site.history(t, 1, "a", "query_id", "new", "inputs", "via") == [
        (call, "x", [], f"public.{t}_add"),
        (call, "X", own, f"public.{t}.a"),
        (replace, ..., None, None),
        (replace, "y", [], None),
        (replace, "Y", own, f"public.{t}.a"),
    ]
    assert site.writers(child, 1)["parent"] == replace


def test_what_is_rolled_back_leaves_nothing(site, db):
    t = site.table()
    with db.transaction():
        kept = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 1)")
        with db.transaction(force_rollback=True):
            undone = sent(db, f"UPDATE {t} SET a = 'b'")
        with pytest.raises(psycopg.errors.UniqueViolation), db.transaction():
            db.execute(f"INSERT INTO {t} VALUES (2, 'a', 1), (1, 'a', 1)")
        later = sent(db, f"UPDATE {t} SET b = 2")
    assert site.writers(t, 1) == {"id": kept, "a": kept, "b": later}
    assert (site.rows(undone)["rows"], site.get(t, 2).status_code) == ([], 404)


def test_a_writer_that_waited_for_a_lock_comes_last(site, db):
    t = site.table(values=True)
    db.execute(f"INSERT INTO {t} VALUES (1, 'a', 0)")
    with site.connect() as other, ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute(f"SELECT FROM {t} FOR UPDATE")
            waiting = pool.submit(sent, other, f"UPDATE {t} SET b = b + 1")
            wait_for(lambda: site.run(f"SELECT 1 WHERE pg_blocking_pids({other.info.backend_pid}) <> '{{}}'"), "a wait")
            holder = sent(db, f"UPDATE {t} SET b = 10")
        waiter = waiting.result()
    assert site.history(t, 1, "b", "query_id", "new")[1:] == [(holder, 10), (waiter, 11)]


def test_a_row_keeps_its_history_when_its_key_changes(site, db):
    t = site.table("id int PRIMARY KEY DEFERRABLE, a text")
    one, two = (sent(db, f"INSERT INTO {t} VALUES ({key}, 'a')") for key in (1, 2))
    swap = sent(db, f"UPDATE {t} SET id = 3 - id")
    assert (site.writers(t, 1), site.writers(t, 2)) == ({"id": swap, "a": two}, {"id": swap, "a": one})
    move = sent(db, f"UPDATE {t} SET id = 9 WHERE id = 2")
    assert site.history(t, 9, "id", "query_id") == [(one,), (swap,), (move,)]
    assert (site.row(t, 2)["deleted"], site.row(t, 2)["fields"]["a"]["operation"]) == (True, "move")
    assert [row["key"] for row in site.rows(move)["rows"]] == [{"id": 9}]


def test_quoted_names_and_keys_of_any_type_under_any_session_settings(site, db):
    schema, columns = unique_name("S"), '"K ""1" text, at timestamptz, n numeric(6, 2), u uuid, raw bytea, yes bool'
    table = f'"{schema}"."it\'s a.%s\\"'
    site.run(f'CREATE SCHEMA "{schema}"')
    site.run(f'CREATE TABLE {table} ({columns}, "o.@$1" json, p point, PRIMARY KEY (u, "K ""1", at, n, raw, yes))')
    site.stamp(table, values=True)
    at = datetime(2026, 3, 4, tzinfo=UTC)
    key = {'K "1': 'é, "(x)" \\', "at": at, "n": Decimal("1.5"), "u": uuid4(), "raw": b"\0\xff", "yes": True}
    db.execute("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'; SET bytea_output = escape")
    insert = sent(db, f"INSERT INTO {table.replace('%', '%%')} VALUES (%s, %s, %s, %s, %s, %s)", list(key.values()))
    update = sent(db, f"""UPDATE {table} SET "o.@$1" = '"\\u0000"', p = NULL""")
    with site.gateway.client() as client:
        (row,) = client.rows_changed(update)["rows"]
        fields = client.row_provenance(row["dataset"], key)["fields"]
        assert client.row_provenance(row["dataset"], row["key"])["fields"] == fields
    assert (row["columns"], row["key"]['K "1'], row["key"]["n"]) == (["o.@$1"], key['K "1'], "1.50")
    assert (fields["p"]["query_id"], fields["o.@$1"]["old"], fields["o.@$1"]["new"]) == (insert, None, '"\\u0000"')


def test_one_row_and_many_rows_are_noted_alike(site, db):
    t = site.table("id text PRIMARY KEY, t text, old_rows text[]", values=True)
    texts = ["", " ", 'a,"b', '","', "\\", '\\",', "(,)", "é\n", "NULL", "," * 5000 + "x"]
    keys = [text[:20] for text in texts]
    db.execute(f"INSERT INTO {t} SELECT k, v, ARRAY[v] FROM unnest(%s::text[], %s::text[]) u (k, v)", [keys, texts])
    for key, text in zip(keys, texts, strict=True):
        db.execute(f"UPDATE {t} SET t = NULL WHERE id = %s", [key])
        db.execute(f"UPDATE {t} SET t = %s WHERE id = %s", [text, key])
    db.execute(f"UPDATE {t} SET t = 'last'")
    for key, text in zip(keys, texts, strict=True):
        assert site.history(t, key, "t", "old", "new") == [(..., text), (text, None), (None, text), (text, "last")]


def test_partitions_old_and_new_written_directly_or_through_the_parent(site, db):
    t = site.table(suffix="PARTITION BY RANGE (id)")
    site.run(f"CREATE TABLE {t}_0 (b int, a text, id int NOT NULL)")
    site.run(f"ALTER TABLE {t} ATTACH PARTITION {t}_0 FOR VALUES FROM (0) TO (10)")
    site.stamp(t)
    site.run(f"CREATE TABLE {t}_1 PARTITION OF {t} FOR VALUES FROM (10) TO (20)")
    both = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 0), (2, 'a', 0), (11, 'a', 0)")
    old, new = (sent(db, f"UPDATE {t}_{number} SET b = 1") for number in (0, 1))
    move = sent(db, f"UPDATE {t} SET id = 12 WHERE id = 2")
    assert len(site.rows(both)["rows"]) == 3
    assert site.history(t, 11, "b", "query_id") == [(both,), (new,)]
    assert site.writers(f"{t}_1", 12) == {"id": move, "a": both, "b": old}
    part = sent(db, f"TRUNCATE {t}_0")
    assert site.row(t, 11)["deleted"] is False
    whole = sent(db, f"TRUNCATE {t}")
    assert [site.writers(t, key)["a"] for key in (1, 11)] == [part, whole]
    site.run(f"ALTER TABLE {t} DETACH PARTITION {t}_0")
    assert site.rows(sent(db, f"INSERT INTO {t}_0 (id) VALUES (1)"))["rows"] == []
    site.run(write_script(site.url(site.owner), t, script.turn_off))
    assert site.run(f"SELECT tgname FROM pg_trigger WHERE tgrelid::regclass::text LIKE '{t}%'") == []


def test_a_row_that_is_dropped_on_its_way_to_another_partition_is_not_paired_with_the_next(site, db):
    t = site.table(suffix="PARTITION BY LIST (id)")
    site.run(f"""CREATE TABLE {t}_0 PARTITION OF {t} DEFAULT; CREATE TABLE {t}_9 PARTITION OF {t} FOR VALUES IN (9);
        CREATE FUNCTION {t}_no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER no BEFORE INSERT ON {t}_9 FOR EACH ROW EXECUTE FUNCTION {t}_no()""")
    insert = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 0), (2, 'b', 0)")
    update = sent(db, f"UPDATE {t} SET id = CASE id WHEN 1 THEN 9 ELSE id END, b = 1")
    assert (site.row(t, 1)["deleted"], site.writers(t, 2)) == (True, {"id": insert, "a": insert, "b": update})


def test_columns_may_be_added_renamed_and_dropped(site, db):
    t = site.table("id int PRIMARY KEY, a text, b int, c text GENERATED ALWAYS AS (a || '!') STORED", values=True)
    insert = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 1), (2, 'a', 1)")
    db.execute(f"UPDATE {t} SET b = 5 WHERE id = 1")  # The session now has plans for the table as it was.
    with db.transaction():
        db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        site.run(f"ALTER TABLE {t} DROP b, ADD b int")
        site.run(f"ALTER TABLE {t} RENAME id TO k; ALTER TABLE {t} RENAME a TO z; ALTER TABLE {t} RENAME TO {t}_new")
        update = sent(db, f"UPDATE {t}_new SET b = 2, z = 'b' WHERE k = 1")
    assert site.writers(f"{t}_new", {"k": 1}) == {"k": insert, "z": update, "b": update, "c": update}
    assert site.writers(f"{t}_new", {"k": 2}) == {"k": insert, "z": insert, "b": "before_stamping", "c": insert}
    assert site.history(f"{t}_new", {"k": 1}, "b", "old", "new") == [(None, 2)]
    site.run(f"ALTER TABLE {t}_new DROP k")
    assert db.execute(f"UPDATE {t}_new SET b = 3").rowcount == 2


def test_truncate_ends_every_row(site, db):
    t = site.table()
    add = f"INSERT INTO {t} VALUES (1)"
    insert, truncate, again = (sent(db, sql) for sql in (add, f"TRUNCATE {t}", add))
    assert site.history(t, 1, "id", "query_id") == [(insert,), (truncate,), (again,)]
    assert [(row["key"], row["operation"]) for row in site.rows(truncate)["rows"]] == [({"id": 1}, "truncate")]


def test_the_session_behaves_as_without_stamps(site, db):
    t = site.table("id serial PRIMARY KEY, a text")
    db.execute("DISCARD ALL")
    db.execute("SET client_min_messages = error; SET TimeZone = 'Asia/Tokyo'; SET lineage.stamp_nonce = ''")
    insert = sent(db, f"INSERT INTO {t} (a) VALUES ('x'), ('y')")
    assert db.execute("SELECT lastval(), current_setting('TimeZone')").fetchone() == (2, "Asia/Tokyo")
    with site.connect() as other, db.transaction(), other.transaction():
        for connection in (db, other):
            connection.execute("SET TRANSACTION ISOLATION LEVEL SERIALIZABLE")
        for connection in (db, other) * 2:
            connection.execute(f"INSERT INTO {t} (a) VALUES ('z')")
    assert site.writers(t, 2)["a"] == insert


def test_the_visible_column_resolves_to_its_statement(site, db):
    t = site.table(column=True)
    insert = sent(db, f"INSERT INTO {t} VALUES (1, 'a', 1), (2, 'a', 1), (3, 'a', 1)")
    update = sent(db, f"UPDATE {t} SET b = id WHERE id < 3")
    db.execute(f"UPDATE {t} SET lineage_stamp = (SELECT lineage_stamp FROM {t} WHERE id = 2) WHERE id = 3")
    with site.gateway.client() as client:
        stamps = site.run(f"SELECT lineage_stamp FROM {t} ORDER BY id")
        assert [client.resolve_stamp(stamp)["record"]["query_id"] for (stamp,) in stamps] == [insert, update, insert]
    assert site.writers(t, 2) == {"id": insert, "a": insert, "b": update}


def random_write(generator, t, rows):
    """A statement, and what it makes of the rows: {key: (old key, a, b)}."""
    key, other, value = generator.randrange(6), generator.randrange(6), generator.choice([None, 0, 1])
    v, same = "NULL" if value is None else value, {k: (k, *row) for k, row in rows.items()}
    upserted = same | {key: (key, rows[key][0], value) if key in rows else (None, value, value)}
    updated = {k: (k, value, b) if k <= key else (k, a, b) for k, a, b in same.values()}
    writes = [
        (f"INSERT INTO {t} VALUES ({key}, {v}, {v}) ON CONFLICT (id) DO UPDATE SET b = excluded.b", upserted),
        (
            f"MERGE INTO {t} USING (SELECT) s ON id = {key} WHEN MATCHED THEN UPDATE SET b = {v} "
            f"WHEN NOT MATCHED THEN INSERT VALUES ({key}, {v}, {v})",
            upserted,
        ),
        (f"UPDATE {t} SET a = {v} WHERE id <= {key}", updated),
        (f"UPDATE {t} SET a = b, b = a", {k: (k, b, a) for k, a, b in same.values()}),
        (f"DELETE FROM {t} WHERE id = {key}", {k: row for k, row in same.items() if k != key}),
        (f"TRUNCATE {t}", {}),
    ]
    if other not in rows:
        moved = {other if k == key else k: row for k, row in same.items()}
        writes.append((f"UPDATE {t} SET id = {other} WHERE id = {key}", moved))
    return generator.choices(writes, [5, 5, 3, 2, 2, 0.3, 2][: len(writes)])[0]


@pytest.mark.parametrize("seed", range(3))
def test_random_writes_agree_with_a_model_also_after_pruning(site, db, seed):
    generator = random.Random(seed)
    t = site.table("id int PRIMARY KEY, a int, b int", "PARTITION BY HASH (id)" * (seed == 2), values=True)
    for part in range(2) if seed == 2 else ():
        site.run(f"CREATE TABLE {t}_{part} PARTITION OF {t} FOR VALUES WITH (MODULUS 2, REMAINDER {part})")
    model = {}  # key: {column: (value, the statement that set it)}
    for _ in range(120):
        sql, after = random_write(generator, t, {key: (row["a"][0], row["b"][0]) for key, row in model.items()})
        with db.transaction(force_rollback=(undone := generator.random() < 0.15)):
            query_id = sent(db, sql)
        if not undone:
            model = {key: written(model.get(old), (key, a, b), query_id) for key, (old, a, b) in after.items()}

    def found():
        rows = {key: response.json() for key in range(6) if (response := site.get(t, key)).status_code != 404}
        return {
            key: {name: (field["new"], field["query_id"]) for name, field in row["fields"].items()}
            for key, row in rows.items()
            if not row["deleted"]
        }

    assert found() == model
    site.run(write_script(site.url(site.owner), t, script.prune, days=0))
    assert found() == model


def written(row, values, query_id):
    fields = zip(("id", "a", "b"), values, strict=True)
    return {name: row[name] if row and row[name][0] == value else (value, query_id) for name, value in fields}


def test_a_field_has_the_branch_of_a_functions_upsert_that_wrote_it(site, db):
    t, facts = site.table(), site.table("id int PRIMARY KEY, amount int")
    db.execute(f"INSERT INTO {facts} VALUES (1, 40)")
    site.run(f"""CREATE FUNCTION {t}_load() RETURNS void LANGUAGE sql AS $$
        INSERT INTO {t} (id, b) SELECT id, amount FROM {facts} ON CONFLICT (id) DO UPDATE SET b = 0 $$""")
    for _ in range(2):
        db.execute(f"SELECT {t}_load()")
    inserted, updated = site.history(t, 1, "b", "via", "inputs")
    assert (inserted[0], [each["column"] for each in inserted[1]]) == (f"public.{t}_load", ["amount"])
    assert updated == (f"public.{t}_load", [])


@pytest.mark.parametrize("partitioned", [False, True])
def test_a_field_that_alter_table_may_have_rewritten_says_so_until_it_is_written_again(site, db, partitioned):
    def rewritten():
        return [name for name, field in site.row(table, 1)["fields"].items() if "maybe_rewritten" in field]

    table = site.table(suffix="PARTITION BY RANGE (id)" * partitioned, values=True)
    if partitioned:
        site.run(f"CREATE TABLE {table}_all PARTITION OF {table} DEFAULT")
    sent(db, f"INSERT INTO {table} VALUES (1, 'x', 2)")
    site.run(f"ALTER TABLE {table} ALTER b SET DEFAULT 0")
    assert rewritten() == []
    site.run(f"ALTER TABLE {table} ALTER b TYPE int USING b * 100")
    assert rewritten() == ["b"]
    sent(db, f"UPDATE {table} SET b = 7")
    site.run(f"VACUUM FULL {table}")
    assert rewritten() == []


def test_a_statements_rows_are_counted_skipped_and_searched(site, db):
    table = site.table("id text PRIMARY KEY")
    load = sent(db, f"""INSERT INTO {table} VALUES ('a'), ('say "Hi"'), ('c\\d'), ('hi')""")

    def keys(**parameters):
        page = site.rows(load, count="true", **parameters)
        return [row["key"]["id"] for row in page["rows"]], page["counts"].get(site.dataset(table))

    assert keys(offset=1, limit=2) == (['say "Hi"', "c\\d"], 4)
    assert keys(q="HI", offset=1) == (["hi"], 2)
    assert [keys(q=text)[1] for text in ('"hi"', "\\", "%", "(")] == [1, 1, None, None]
