import json

import pytest

from lineage import Catalog, analyze
from lineage.analysis import CatalogError
from lineage.model.text import decode

DOCUMENT = {
    "tables": {"db.public.t": {"größe": "int", "home": "public.address"}},
    "views": {"db.public.v": {"sql": "SELECT größe,\n (home).* FROM t", "columns": ["size", "city"]}},
    "types": {"db.public.address": {"city": "text"}},
}
ENCODINGS = ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_and_line_ends_change_nothing(tmp_path, encoding):
    def encoded(text):
        return text.replace("\n", "\r\n").encode(encoding)

    path, sql = tmp_path / "catalog.json", "-- sizes\nSELECT size\n+ 1, city FROM v;\n"
    path.write_bytes(encoded(json.dumps(DOCUMENT, indent=1, ensure_ascii=False)))
    clean = analyze(sql, catalog=Catalog.from_dict(DOCUMENT))
    assert clean.to_dict()["sources"][0]["columns_read"] == ["größe", "home"]
    assert analyze(decode(encoded(sql)), catalog=Catalog.load(path)) == clean
    assert analyze("\ufeff" + sql.replace("\n", "\r\n"), catalog=Catalog.load(path)) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n "tables": {,}}', "line 2, column 13"),
        (b"", "line 1, column 1"),
        (b"{\xff}", "byte 1"),
        (b"[]", "the catalog must be an object"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"table": {}}', 'unknown section "table"'),
        (b'{"tables": []}', "tables must be an object"),
        (b'{"tables": {"s.t": {}}}', 'tables["s.t"]: the name must be database.schema.name'),
        (b'{"tables": {"d.s.t": {"a": 1}}}', 'tables["d.s.t"]["a"] must be the name of a type'),
        (b'{"tables": {"d.s.t": {"a": "int", "a": "text"}}}', '"a" is given twice'),
        (b'{"tables": {"d.s.t": {}}, "views": {"d.s.t": {"sql": ""}}}', '"d.s.t" is given twice'),
        (b'{"views": {"d.s.v": {"columns": []}}}', 'views["d.s.v"] needs "sql"'),
        (b'{"routines": {"d.s.f": {"text": ""}}}', 'routines["d.s.f"] has the unknown member "text"'),
        (b'{"routines": {"d.s.f": [{"arguments": [{"name": "a"}]}]}}', '["d.s.f"][0].arguments[0] needs "type"'),
        (b'{"routines": {"d.s.f": {"kind": "macro"}}}', ".kind must be one of function, procedure"),
        (b'{"routines": {"d.s.f": {"body": 1}}}', ".body: Expected `str`"),
        (b'{"triggers": {"d.s.t": []}}', 'triggers["d.s.t"]: the catalog has no table or view'),
        (b'{"tables": {"d.s.t": {}}, "foreign_keys": {"d.s.t": {}}}', ".references: the name must be"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_refused_with_its_place(tmp_path, content, message):
    path = tmp_path / "catalog.json"
    path.write_bytes(content)
    with pytest.raises(CatalogError) as refusal:
        Catalog.load(path)
    assert str(refusal.value).startswith(f"{path}: ")
    assert message in str(refusal.value)


def test_a_missing_file(tmp_path):
    with pytest.raises(CatalogError, match="No such file"):
        Catalog.load(tmp_path / "missing.json")


def test_an_unknown_dialect():
    with pytest.raises(ValueError, match="postgres or trino"):
        analyze("SELECT 1", "mysql")


@pytest.mark.parametrize("catalog", ["shop.json", {"tables": {}}])
def test_a_path_or_a_document_is_not_taken_for_a_catalog(catalog):
    with pytest.raises(TypeError, match=r"Catalog\.load"):
        analyze("SELECT x FROM a", catalog=catalog)


@pytest.mark.parametrize(("schemas", "found"), [(["tiny"], "tiny.a"), (["tiny", "default"], "default.a")])
def test_the_only_schema_is_the_sessions_on_trino(schemas, found):
    catalog = Catalog.from_dict({"tables": {f"tpch.{schema}.a": {"x": "bigint"} for schema in schemas}})
    analysis = analyze("SELECT * FROM a", "trino", catalog).to_dict()
    assert (analysis["upstream_tables"], analysis["coverage"]) == ([found], "complete")
