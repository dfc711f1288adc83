"""What the exports are given of dbt's statements on Trino, where no transaction hides its working tables."""

from lineage import Catalog, analyze
from lineage.model.execution import Shape
from tests.support.exporting import schema_validator
from tests.support.resolving import inputs
from tests.support.stores import create_as, parents, shape, sources

CATALOG = Catalog.from_dict(
    {
        "tables": {
            "lake.s.raw": {"id": "integer", "op": "varchar"},
            "lake.s.snap": {"id": "integer"},
            "lake.s.snap__dbt_tmp": {"id": "integer", "dbt_change_type": "varchar"},
        },
        "views": {"lake.s.inc__dbt_tmp": {"sql": "SELECT id FROM raw", "columns": {"id": "integer"}}},
    }
)


def exported(gateway):
    return [item.record for item in gateway.store.exports.claim("test", gateway.journal).items]


def run(gateway, sql):
    lineage = analyze(sql, "trino", CATALOG, database="lake", search_path=["s"]).lineage
    return gateway.run(Shape(sql, "f", sql, lineage.kind, lineage))


def test_a_working_table_goes_by_its_models_name_and_has_its_models_columns(gateway):
    staging = run(gateway, "CREATE TABLE snap__dbt_tmp AS SELECT id, op AS dbt_change_type FROM raw")
    run(
        gateway,
        "MERGE INTO snap d USING snap__dbt_tmp s ON d.id = s.id"
        " WHEN NOT MATCHED AND dbt_change_type = 'insert' THEN INSERT VALUES (s.id)",
    )
    run(gateway, "INSERT INTO snap SELECT id FROM inc__dbt_tmp")
    built, merged, inserted = records = exported(gateway)
    for record in records:
        schema_validator("event.json").validate({"event_id": "lin-1", "event_type": "query.lineage", **record})
        assert "__dbt_" not in str({**record, "query": None, "masked_sql": None})
    assert [(each["table"], each.get("staged"), each["version"]) for each in built["writes"]] == [
        ("s.snap", True, None)
    ]
    assert inputs(built) == inputs(inserted) == {"id": ["s.raw.id"]}
    assert [(each["table"], each["columns_read"]) for each in merged["sources"]] == [("s.snap", ["id"])]
    assert (merged["target"].get("staged"), merged["target"]["version"]) == (None, 1)
    assert gateway.record(staging)["target"]["table"] == "s.snap__dbt_tmp"


def test_a_working_tables_version_is_not_passed_off_as_its_models(gateway):
    gateway.run(shape(into="raw"))
    for _ in range(3):
        gateway.run(create_as("m__dbt_tmp", "raw"))
    gateway.run(shape(["m__dbt_tmp"], "m"))
    gateway.run(create_as("seed__dbt_tmp"))
    gateway.run(shape(["seed__dbt_tmp"], "seed"))
    gateway.run(shape(["seed", "m"]))
    records = exported(gateway)
    assert (parents(records[4]), sources(records[4])) == ({"raw": 1}, {"raw": (1, 1)})
    assert (parents(records[-1]), sources(records[-1])) == ({"m": 1, "seed": 1}, {"raw": (1, 1)})
