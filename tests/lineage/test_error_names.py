import json
from importlib.resources import files

import psycopg
import pytest

from lineage.model.error_names import error_name
from tests.support.engines import fresh_database


def test_the_engine_raises_each_name_with_a_code_of_that_name(postgres18):
    names = set(json.loads(files("lineage.model").joinpath("error_names.json").read_bytes()).values())
    with fresh_database(postgres18) as database, database.connect() as connection:
        for name in names - {"snapshot_too_old"}:  # PostgreSQL 17 removed it.
            with pytest.raises(psycopg.Error) as raised:
                connection.execute(f"DO $$ BEGIN RAISE {name}; END $$")
            assert error_name("postgres", raised.value.sqlstate) == name
    assert len(names) > 200


@pytest.mark.parametrize(
    ("dialect", "code", "name"),
    [
        ("postgres", "22012", "division_by_zero"),
        ("trino", "DIVISION_BY_ZERO", "division_by_zero"),
        ("postgres", "ZZ001", None),
        ("trino", None, None),
    ],
)
def test_both_engines_share_names(dialect, code, name):
    assert error_name(dialect, code) == name
