"""Scripts are read as psql reads them, and nothing in them is run."""

import codecs

import pytest

from lineage.model.errors import BadParameter
from lineage.sqlfiles import ScriptError, only_if_known, read_files, read_script


def read(text, **options):
    return [(each.place.line, each.sql) for each in only_if_known(read_script(text, **options))]


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("\ufeff-- a;\r\nSELECT 1;\r\n\r\n;SELECT\r\n';'", [(2, "SELECT 1"), (4, "SELECT\n';'")]),
        ("DO $$ BEGIN \\x; END $$; TABLE t", [(1, "DO $$ BEGIN \\x; END $$"), (1, "TABLE t")]),
        (
            "CREATE FUNCTION f() BEGIN ATOMIC SELECT 1; END;\nTABLE t",
            [(1, "CREATE FUNCTION f() BEGIN ATOMIC SELECT 1; END"), (2, "TABLE t")],
        ),
        ("COPY t FROM stdin;\n1\tit's; \\N\n\\.\nTABLE t;", [(1, "COPY t FROM stdin"), (4, "TABLE t")]),
        ("\\copy t (a) from stdin csv\n'\n\\. \nTABLE t", [(1, "COPY t (a) from STDIN"), (4, "TABLE t")]),
        ("COPY t FROM stdin; -- a\nCOPY u FROM stdin;\n", [(1, "COPY t FROM stdin"), (2, "COPY u FROM stdin")]),
        ("\\copy (SELECT a FROM t) to program 'gzip'", [(1, "COPY (SELECT a FROM t) to STDOUT")]),
        (
            "\\restrict k3y\n\\echo it's\n\\timing on \\x\nSELECT 1 \\g\nSELECT 2\\gx",
            [(4, "SELECT 1 "), (5, "SELECT 2")],
        ),
        ("SELECT 1 \\; SELECT 2; \\q\nSELECT 3", [(1, "SELECT 1"), (1, "SELECT 2")]),
        ("\\set t 'it''s' x\nSELECT :'t', :\"t\", a[1:n], b::t", [(2, "SELECT 'it''sx', \"it'sx\", a[1:n], b::t")]),
        ("\\set a b\n\\set c :a.d\nTABLE :c; SELECT ':c'", [(3, "TABLE b.d"), (3, "SELECT ':c'")]),
        ("\\if :{?a}\nTABLE a;\n\\if :x\n\\endif\n\\elif yes\nTABLE b;\n\\else\nTABLE c;\n\\endif", [(6, "TABLE b")]),
        ("\\set day `date`\nSELECT :'day'", [(2, "SELECT '?'")]),
    ],
)
def test_statements_and_their_lines(text, statements):
    assert read(text) == statements


def test_a_label_in_a_trino_routine_is_no_variable():
    sql = "CREATE FUNCTION f() RETURNS int BEGIN top:LOOP LEAVE top; END LOOP; RETURN 1; END"
    assert read(sql, dialect="trino") == [(1, sql)]


def test_given_variables_and_the_way_back():
    text = "-- migrate:up\nDROP TABLE :t;\n-- migrate:down\nCREATE TABLE t ();"
    assert read(text, variables={"t": "old"}, skip_down=True) == [(2, "DROP TABLE old")]
    assert len(list(read_script(text))) == 2


def test_connect_names_the_database_and_keeps_no_password():
    text = "TABLE a;\n\\c shop\nTABLE b;\n\\connect -reuse-previous=on \"dbname='a b'\"\nTABLE c;"
    text += "\n\\c postgresql://u:secret@h/other\nTABLE d"
    assert [each.database for each in read_script(text)] == [None, "shop", "a b", "other"]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("SELECT 1;\nSELECT 'a", 2, "never closed"),
        ("\n\\i /etc/hostname", 2, "no file is opened"),
        ("\\set t `echo x`\n\nDROP TABLE :t", 3, "neither is run"),
        ("SELECT true AS go \\gset\n\\if :go\nDROP TABLE t;\n\\endif", 2, "cannot be told"),
        ("SELECT 'DROP TABLE t'\n\\gexec", 2, "cannot be known"),
        ("SELECT a[1:n],\n:missing", 2, "--variable missing=VALUE"),
        ("\\if true\n", 1, "no \\endif"),
        ("\\else", 1, "no \\if"),
        ("\\c :name", 1, "--variable name="),
        ("\\set a 1\nSELECT * FROM t;\n\\gset\nSELECT :a", 4, "from a program or a query"),
        ("\\frobnicate", 1, "no psql command"),
        ("COPY t FROM stdin;\n1\nDROP TABLE t;", 1, "does not end"),
        ("\\set a 0123456789\n" + "\\set a :a:a\n" * 60, 23, "too much text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_followed_names_its_line(text, line, cause):
    with pytest.raises(ScriptError) as raised:
        read(text)
    assert (raised.value.place.line, cause in str(raised.value)) == (line, True)


def test_no_program_is_run(tmp_path):
    write(
        tmp_path, {"a.sql": f"\\! touch {tmp_path}/x\n\\set v `touch {tmp_path}/y`\n\\o |touch {tmp_path}/z\nTABLE t"}
    )
    assert [each.is_shell_escape for each in read_files([str(tmp_path / "a.sql")])] == [True, False]
    assert [path.name for path in tmp_path.iterdir()] == ["a.sql"]


def test_a_folder_is_read_in_natural_order_without_its_ways_back(tmp_path):
    names = ["V1__a.sql", "V2__z.SQL", "V2.1__b.sql", "V10__c.sql", "V11__drill_down.sql", "V12_up.sql", "R__view.sql"]
    others = ["U2__z.sql", "V12_down.sql", "3.down.sql", "x/down.sql", "README.md", ".hidden/a.sql", "._V1__a.sql"]
    write(tmp_path, {name: f'TABLE "{name}"' for name in names + others})
    assert [each.sql[7:-1] for each in read_files([str(tmp_path)])] == names


def test_included_files_share_variables_and_keep_their_own_lines(tmp_path):
    part = codecs.BOM_UTF16_LE + "\r\nTABLE :t;\r\n\\set t b".encode("utf-16-le")
    write(tmp_path, {"1.sql": "\\set t a\n\\ir parts/2.sql\nTABLE :t;", "parts/2.sql": part})
    found = [(str(each.place).removeprefix(f"{tmp_path}/"), each.sql) for each in read_files([str(tmp_path / "1.sql")])]
    assert found == [("parts/2.sql:2", "TABLE a"), ("1.sql:3", "TABLE b")]
    assert [each.sql for each in read_files([str(tmp_path)])] == ["TABLE a", "TABLE b"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("\\i a.sql", "includes itself"),
        ("\\i b.sql", "no file b.sql"),
        (b"\n\xe9;", "a.sql:2"),
        (b"PGD\0", "not a text"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, cause):
    write(tmp_path, {"a.sql": content})
    with pytest.raises(BadParameter, match=cause):
        list(read_files([str(tmp_path)]))
