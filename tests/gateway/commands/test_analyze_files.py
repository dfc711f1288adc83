"""`analyze` takes SQL as it is kept."""

import json

import pytest

from gateway.cli import run

TABLES = "CREATE TABLE src (id int, amt numeric, list int[]);\nCREATE TABLE dst (id int, amt numeric);\n"


@pytest.fixture
def analyze(capsys, monkeypatch, tmp_path):
    """Writes the files, and gives the exit status, the items and what went to standard error."""
    monkeypatch.chdir(tmp_path)

    def analyze(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        status = run(["analyze", "--json", *(arguments or files)])
        output, errors = capsys.readouterr()
        return status, json.loads(output or "[]"), errors

    return analyze


def sources(item):
    return {
        each["output"]: [f"{one['table']}.{one['column']}" for one in each["inputs"]] for each in item["column_lineage"]
    }


def gaps(item):
    return [gap["code"] for gap in item["gaps"]]


def test_files_folders_and_includes_say_their_places(analyze):
    files = {
        "db/10_fill.sql": "\\echo it's time\n\\ir ../lib/fill.sql\n\nTABLE dst",
        "db/2_tables.sql": TABLES,
        "lib/fill.sql": "-- a comment\r\nINSERT INTO dst\r\n  SELECT id, amt FROM :from;",
        "last.sql": "TABLE src",
    }
    status, items, _ = analyze(files, "db", "last.sql", "--variable", "from=src", "--strict")
    assert status == 0
    assert [(item["file"], item["line"]) for item in items] == [
        ("db/2_tables.sql", 1),
        ("db/2_tables.sql", 2),
        ("db/../lib/fill.sql", 2),
        ("db/10_fill.sql", 4),
        ("last.sql", 1),
    ]
    assert items[2]["sql"] == "INSERT INTO dst\n  SELECT id, amt FROM src"
    assert sources(items[2]) == {"id": ["src.id"], "amt": ["src.amt"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SELECT amt FROM src WHERE id > :lim", ["script_variable"]),
        ("SELECT max(id) AS top FROM src \\gset\nSELECT amt FROM src WHERE id = ANY(ARRAY[:top])", ["script_variable"]),
        ("SELECT amt FROM src WHERE id::text = :'name' AND list[1:id] = list[:id]", []),
        ("SELECT amt FROM src WHERE list[1 + :n] = 1", ["script_variable"]),
        ("\\set go `true`\n\\if :go\n\\q\n\\else\nSELECT amt FROM src;\n\\endif", ["script_variable"]),
        ("SELECT amt FROM src \\gexec", ["dynamic_sql"]),
        ("\\frobnicate\nSELECT 'a\n;", ["syntax_error"]),
    ],
)
def test_what_only_a_run_would_tell_is_a_gap_and_the_rest_is_followed(analyze, text, expected):
    status, items, _ = analyze({"a.sql": TABLES + text}, "a.sql", "--strict")
    assert (status, gaps(items[-1])) == (1 if expected else 0, expected)
    assert sources(items[-1]) == ({} if expected == ["syntax_error"] else {"amt": ["src.amt"]})


def test_an_unset_name_is_never_guessed(analyze):
    _, items, _ = analyze({"a.sql": TABLES + 'TABLE :"src"; SELECT :amt FROM src'})
    assert [(item["coverage"], gaps(item)) for item in items[2:]] == [
        ("opaque", ["script_variable"]),
        ("partial", ["script_variable"]),
    ]
    assert list(sources(items[3]).values()) == [[]]


def test_a_shell_escape_is_reported_and_not_run(analyze, tmp_path):
    status, items, errors = analyze({"a.sql": "\\! touch made\nSELECT 1"})
    assert (status, len(items), errors) == (0, 1, "Warning: a.sql:1: \\! was not run\n")
    assert not (tmp_path / "made").exists()


def test_a_dump_does_not_hide_its_tables_from_later_files_and_connect_starts_anew(analyze):
    dump = "SELECT pg_catalog.set_config('search_path', '', false);\nCREATE TABLE public.src (id int);"
    later = "TABLE src; CREATE TEMP TABLE t (a int);\n\\c other\nCREATE TABLE src (b int); TABLE src; TABLE t"
    _, items, _ = analyze({"dump.sql": dump, "later.sql": later})
    assert [sources(items[index]) for index in (2, 5)] == [{"id": ["src.id"]}, {"b": ["src.b"]}]
    assert (items[5]["sources"][0]["dataset"], gaps(items[6])[0]) == ("postgres.other.public.src", "unknown_table")


def test_strict_fails_on_what_the_catalog_lacks(analyze):
    files = {"dump.sql": TABLES + "CREATE VIEW v AS SELECT FROM WHERE", "a.sql": "TABLE src"}
    status, _, errors = analyze(files, "a.sql", "--catalog", "dump.sql", "--strict")
    assert (status, errors.startswith("Warning: dump.sql:3: the catalog lacks")) == (1, True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("# Notes\n\nFirst this; use that; then the other.", "this file is not SQL: expected a statement"),
        ("select,from\n1,2\n", "this file is not SQL"),
        ('{"tables": {}}', "this file is not SQL"),
        ("select * from {{ ref('orders') }}", "run `dbt compile`"),
        (b"toc.dat\0\0\xff", "pg_restore --file"),
        (b"\x1f\x8b\x08", "compressed"),
    ],
)
def test_a_file_that_is_not_sql_is_refused(analyze, content, cause):
    status, items, errors = analyze({"a.sql": content})
    assert (status, items, cause in errors) == (1, [], True)


def test_a_typo_is_still_sql(analyze):
    status, [item], _ = analyze({"a.sql": "SELCT '{{ ref(x) }}'"})
    assert (status, gaps(item)) == (0, ["syntax_error"])


def test_a_comment_after_a_bracket_is_still_sql(analyze):
    status, [item], _ = analyze({"a.sql": "( -- first\n/* or */ SELECT 1) UNION (SELECT 2)"})
    assert (status, gaps(item)) == (0, [])


TWO_TABLES = "CREATE SCHEMA a; CREATE TABLE a.t (other int); CREATE TABLE t (x int, y int);\n"


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("BEGIN; SET LOCAL search_path = a", ["other"]),
        ("BEGIN; SET LOCAL search_path = a; COMMIT", ["x", "y"]),
        ("BEGIN; SET search_path = a; ALTER TABLE public.t DROP x; ROLLBACK", ["x", "y"]),
        ("ALTER TABLE t DROP x; ROLLBACK", ["y"]),
        ("BEGIN; ALTER TABLE t DROP x; COMMIT AND CHAIN; DROP TABLE t; ROLLBACK", ["y"]),
        ("BEGIN; ALTER TABLE t DROP x; SAVEPOINT s; DROP TABLE t; ROLLBACK TO s; RELEASE s; COMMIT", ["y"]),
        ("BEGIN; CREATE TEMP TABLE t ON COMMIT DROP AS SELECT 1 z; COMMIT", ["x", "y"]),
        ("SET search_path = a; BEGIN; DROP TABLE public.t;\n\\connect\n", ["x", "y"]),
    ],
)
def test_transactions_and_sessions_end(analyze, text, columns):
    _, [*_, last], _ = analyze({"a.sql": f"{TWO_TABLES}{text}; TABLE t"})
    assert (list(sources(last)), gaps(last)) == (columns, [])


def test_a_migration_of_a_folder_leaves_neither_its_way_back_nor_its_local_settings(analyze):
    files = {
        "db/1.sql": f"-- migrate:up\n{TWO_TABLES}SET LOCAL search_path = a;\n\\ir ../part.sql\n",
        "db/2.sql": "ALTER TABLE t DROP x;\n-- migrate:down\nALTER TABLE t ADD x int",
        "db/3.sql": "TABLE t",
        "part.sql": "TABLE t",
    }
    _, items, _ = analyze(files, "db")
    assert [list(sources(item)) for item in items if item["sql"] == "TABLE t"] == [["other"], ["y"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("SET search_path = :schema, public; TABLE t", ["search_path_unknown"]),
        ("SET search_path = :'schema', public; TABLE t", ["search_path_unknown"]),
        ("SELECT set_config('search_path', current_setting('my.path'), false); TABLE t", ["search_path_unknown"]),
        ("SET search_path = :schema; SET search_path = a; TABLE t", []),
        ("CREATE VIEW v AS SELECT :name AS c FROM t; CREATE VIEW w AS TABLE v; TABLE w", ["script_variable"]),
        ("CREATE VIEW v AS SELECT :name AS c FROM t; ALTER VIEW v RENAME TO w; TABLE w", ["script_variable"]),
        ("CREATE VIEW v AS SELECT :name AS c FROM t; ALTER TABLE t DROP y; TABLE t", []),
        ("\\if :go\nALTER TABLE t DROP x;\n\\endif\nTABLE t", ["script_variable"]),
        ("\\if :go\nDROP TABLE t;\n\\endif\nCREATE TABLE t (z int); TABLE t", []),
        ("DO $$ BEGIN ALTER TABLE t ADD z int; END $$; TABLE t", ["catalog_stale"]),
        ("DO $$ BEGIN ALTER TABLE t ADD z int; END $$; TABLE a.t", []),
    ],
)
def test_what_rests_on_an_unknown_is_not_complete(analyze, text, expected):
    _, [*_, last], _ = analyze({"a.sql": TWO_TABLES + text})
    assert gaps(last) == expected


@pytest.mark.parametrize("name", ["t_:year", "a.:name", ":schema.t"])
def test_no_table_is_made_up_from_part_of_a_name(analyze, name):
    _, [item], _ = analyze({"a.sql": f"INSERT INTO {name} VALUES (1)"})
    assert (item["writes"], gaps(item)) == ([], ["script_variable"])


@pytest.mark.parametrize("text", ["CREATE VIEW v AS SELECT :a AS b", "DO $$ BEGIN ALTER TABLE src ADD z int; END $$"])
def test_a_catalog_says_what_only_a_run_of_it_would_tell(analyze, text):
    _, _, errors = analyze({"ddl.sql": TABLES + text, "a.sql": "TABLE src"}, "a.sql", "--catalog", "ddl.sql")
    assert errors.startswith("Warning: ddl.sql:3: the catalog lacks")


@pytest.mark.parametrize(
    ("materialized", "earlier", "expected"),
    [
        ("table", "TABLE m (old int)", {"amt": ["m.amt"]}),
        ("view", "VIEW m AS SELECT id AS old FROM src", {"amt": ["m.amt"]}),
        ("incremental", "TABLE m (old int)", {"old": ["m.old"]}),
    ],
)
def test_a_dbt_model_replaces_what_an_earlier_run_made(analyze, materialized, earlier, expected):
    node = {"resource_type": "model", "package_name": "p", "original_file_path": "m.sql", "relation_name": '"m"'}
    files = {
        "target/manifest.json": json.dumps({"nodes": {"m": node | {"config": {"materialized": materialized}}}}),
        "target/compiled/p/m.sql": "SELECT amt FROM src",
        "target/compiled/p/reader.sql": "TABLE m",
        "dump.sql": f"{TABLES}CREATE {earlier}",
    }
    _, [_, reader], _ = analyze(files, "target/compiled", "--catalog", "dump.sql")
    assert (sources(reader), gaps(reader)) == (expected, [])
