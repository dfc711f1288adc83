import pytest

from lineage.graph.gaps import identifying_text
from lineage.model.lineage import Lineage
from lineage.recording.shapes import make_shape
from lineage.sqltext import mask_secrets, statements, with_hidden_body


def journalled(sql, backslash=False):
    [statement] = statements(mask_secrets(sql, "postgres", backslash), "postgres", backslash)
    return statement


@pytest.mark.parametrize(
    ("body", "kept"),
    [
        ("UPDATE t SET a = 'planted' WHERE b > 24680; -- planted\n", "UPDATE t SET a = '?' WHERE b > 1;"),
        ("EXECUTE $q$ SELECT planted $q$ /* a /* planted */ b */;", "EXECUTE '?' ;"),
        ("PERFORM E'a\\'planted', U&'planted';", "PERFORM '?', '?';"),
        ("INSERT INTO t SELECT a, b FROM u GROUP BY 2, 1;", "INSERT INTO t SELECT a, b FROM u GROUP BY 2, 1;"),
        ("FOR i IN 2..24680 LOOP NULL; END LOOP;", "FOR i IN 1..1 LOOP NULL; END LOOP ;"),
        ("FOR r IN TABLE t ORDER BY 2 LOOP RAISE '%', 24680;", "FOR r IN TABLE t ORDER BY 2 LOOP RAISE '?', 1;"),
        ("IF a THEN SET LOCAL app.token = planted; END IF;", "IF a THEN SET LOCAL app.token = '?'; END IF;"),
        ('CREATE ROLE r PASSWORD "planted";', "CREATE ROLE r PASSWORD '?';"),
    ],
)
def test_a_body_keeps_its_code_and_loses_its_values(body, kept):
    statement = journalled(f"DO $x$ BEGIN {body} END $x$")
    assert statement.sql == statement.form.neutral == f"DO $body$BEGIN {kept} END$body$"
    assert (with_hidden_body(statement.sql), statement.form.masked) == ("DO '***'", "DO ?")


@pytest.mark.parametrize(
    ("sql", "shown"),
    [
        ("DO 'BEGIN PERFORM ''planted''; END'", "DO '***'"),
        ("do'BEGIN PERFORM 24680; END'", "do '***'"),
        ("/*agent='a'*/ DO LANGUAGE plpgsql $$BEGIN PERFORM 7; END$$", "/*agent='a'*/ DO LANGUAGE plpgsql '***'"),
        ("DO $$BEGIN PERFORM 7; END$$ LANGUAGE 'plpgsql'", "DO '***' LANGUAGE 'plpgsql'"),
    ],
)
def test_every_spelling_of_a_block_is_read(sql, shown):
    statement = journalled(sql)
    assert statement.form.neutral.startswith("DO $body$BEGIN PERFORM ")
    assert "planted" not in statement.sql and "24680" not in statement.sql
    assert with_hidden_body(statement.sql) == shown


@pytest.mark.parametrize(
    "sql",
    [
        "DO $$ # planted\n$$ LANGUAGE plpython3u",
        "DO LANGUAGE plperl $$ q{planted} $$",
        "DO $$ BEGIN PERFORM 'it's planted'; END $$",
        "DO $x$ BEGIN PERFORM planted$body$; END $x$",
        "DO $$ BEGIN " + "PERFORM planted; " * 10_000 + "END $$",
        "DO '***'",
    ],
    ids=lambda sql: sql[:30],
)
def test_a_body_that_cannot_be_read_for_certain_is_hidden_whole(sql):
    statement = journalled(sql)
    assert "'***'" in statement.sql and "planted" not in statement.sql
    assert not statement.form.has_do_body


def test_strings_end_as_the_session_says():
    assert "planted" not in journalled(r"DO $$ BEGIN PERFORM 'a\' planted \''; END $$", backslash=True).sql


def test_blocks_that_differ_in_their_code_are_different_shapes():
    first, same, other = (
        statements(f"DO 'BEGIN DELETE FROM {table} WHERE a = {value}; END'", "postgres")[0].form
        for table, value in (("t", 1), ("t", 2), ("u", 1))
    )
    assert first is same
    assert len({identifying_text(make_shape(form, Lineage.empty("write"))) for form in (first, other)}) == 2
