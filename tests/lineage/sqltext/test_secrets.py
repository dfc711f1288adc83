import pytest

from lineage.sqltext import mask_secrets, may_hold_secret, statements


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "CREATE ROLE r LOGIN PassWord 'hunter2'"),
        ("postgres", 'ALTER USER r PASSWORD "hunter2"'),
        ("postgres", "ALTER USER r PASSWORD 'hunter2"),
        ("postgres", "INSERT INTO users (name, password_hash) VALUES ('a', 'b'), ('c', E'hunter2\\'')"),
        ("postgres", "INSERT INTO settings VALUES ('a', 'b'), ('client_secret', 'hunter2')"),
        ("postgres", "UPDATE users SET pwd = 24681357"),
        ("postgres", "SELECT dblink_connect('hunter2')"),
        ("postgres", "SELECT f('mysql://ana:hunter2@db/shop')"),
        ("postgres", "SELECT pgp_sym_encrypt(a, 'hunter2') FROM t"),
        ("postgres", "CREATE SUBSCRIPTION s CONNECTION 'hunter2' PUBLICATION p"),
        ("postgres", "CREATE USER MAPPING FOR r SERVER s OPTIONS (token 'hunter2')"),
        ("postgres", "COPY t FROM PROGRAM 'curl -u ana:hunter2'"),
        ("postgres", "do $x$ BEGIN PERFORM 'hunter2'; END $x$"),
        ("postgres", "CREATE FUNCTION f() RETURNS text AS $$ SELECT 'hunter2' $$ LANGUAGE sql"),
        ("postgres", "CREATE PROCEDURE p() BEGIN ATOMIC SELECT 1; SELECT 'hunter2'; END"),
        ("postgres", "SELECT 1; SET LOCAL /* a=b */ request.jwt TO hunter2"),
        ("postgres", "SET \"app.key\" = 'hunter2'"),
        ("postgres", "ALTER ROLE r SET app.key = 'hunter2'"),
        ("postgres", "ALTER SYSTEM SET primary_conninfo = 'hunter2'"),
        ("postgres", "SELECT set_config('lineage.note', 'a', true), set_config('app.key', 'a' || 'hunter2', true)"),
        ("postgres", "SELECT 1 -- the password is hunter2"),
        ("postgres", "SELECT 1 /*db_password='hunter2',note='a'*/"),
        ("trino", "CREATE CATALOG c USING postgresql WITH (\"connection-password\" = 'hunter2')"),
        ("trino", "EXECUTE IMMEDIATE 'SELECT 1 FROM t WHERE secret = ''hunter2'' OR secret = ?' USING 'hunter2'"),
        ("trino", "WITH FUNCTION f() RETURNS int LANGUAGE PYTHON AS $$ hunter2 $$ SELECT f()"),
    ],
)
def test_a_secret_is_masked(dialect, sql):
    masked = mask_secrets(sql, dialect)
    assert may_hold_secret(sql.encode())
    assert "hunter2" not in masked and "24681357" not in masked
    assert [type(each.command) for each in statements(masked, dialect)] == [
        type(each.command) for each in statements(sql, dialect)
    ]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT 'a' FROM t WHERE job = 'secretary' AND site = 'https://example.com/a'",
        "INSERT INTO t VALUES ('a') ON CONFLICT (a) DO UPDATE SET address.city = 'b'",
        "/*user_question='Who%20reset%20a%20password%3F'*/ SELECT 'a'",
        '/* {"app": "dbt", "node_id": "model.shop.password_resets"} */ SELECT \'a\'',
        "SET lineage.user_question = 'What is the secret?'",
        "SELECT set_config('lineage.user_question', 'What is the secret?', 'f'), 'a'",
        "SELECT set_config('search_path', 'secret', false)",
        "SET search_path = 'secret'; SET ROLE secret_reader; SET work_mem = '1GB'",
        "ALTER ROLE r PASSWORD NULL",
    ],
)
def test_labels_and_ordinary_text_are_kept(sql):
    assert mask_secrets(sql, "postgres") == sql


def test_only_the_statement_with_the_secret_loses_its_strings():
    sql = "/*note='n'*/ SELECT 'a'; SELECT X'1f', 'b' FROM t WHERE secret = 'c' ORDER BY 2"
    expected = "/*note='n'*/ SELECT 'a'; SELECT X'', '***' FROM t WHERE secret = '***' ORDER BY 2"
    assert mask_secrets(sql, "postgres") == expected


def test_the_gate_lets_ordinary_statements_by():
    assert not may_hold_secret(b"UPDATE pgbench_accounts SET abalance = abalance + 5 WHERE aid = 7")
    assert not may_hold_secret(b"SELECT set_config('lineage.query_id', $1, false)")
