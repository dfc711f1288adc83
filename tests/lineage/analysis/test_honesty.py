"""A definition that bears on a statement is either followed or named in a gap."""

import pytest

from lineage.analysis import analyze_script

TABLES = "CREATE TABLE t (id int PRIMARY KEY, a text); CREATE TABLE u (id int, a text);"
IN_C = "CREATE FUNCTION f() RETURNS {} LANGUAGE c AS 'library';"


@pytest.mark.parametrize(
    ("definition", "statement"),
    [
        (IN_C.format("trigger") + "CREATE TRIGGER it AFTER UPDATE ON t EXECUTE FUNCTION f()", "UPDATE t SET a = 1"),
        (IN_C.format("trigger") + "CREATE TRIGGER it AFTER TRUNCATE ON t EXECUTE FUNCTION f()", "TRUNCATE t"),
        ("CREATE RULE it AS ON DELETE TO t DO DELETE FROM u", "DELETE FROM t"),
        ("ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY it ON t USING (id > 0)", "SELECT a FROM t"),
        ("ALTER TABLE u ADD CONSTRAINT it FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE", "DELETE FROM t"),
        ("ALTER TABLE t ADD it text GENERATED ALWAYS AS (upper(a)) STORED", "UPDATE t SET a = 1"),
        ("ALTER TABLE t ADD it text GENERATED ALWAYS AS (upper(a)) VIRTUAL", "SELECT it FROM t"),
        (IN_C.format("text") + "ALTER TABLE t ADD it text DEFAULT f()", "COPY t (id) FROM STDIN"),
    ],
)
def test_it_is_followed_or_a_gap(definition, statement):
    lineage = analyze_script(f"{TABLES} {definition}; {statement}")[-1].lineage
    named = [each.name.split(".")[-1] for each in lineage.followed]
    assert "it" in named + [word for gap in lineage.gaps for word in gap.detail.split()]
