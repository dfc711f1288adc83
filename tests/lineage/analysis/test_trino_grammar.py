"""Syntax that is newer than the tests' Trino, so the expected lines are model-labelled from its grammar and manual."""

import pytest

from lineage import Catalog
from lineage.analysis import analyze_script
from tests.support.cases import read_cases, summary

ADDRESS = "row(city varchar, geo row(lat double, lon double))"
LAKE = Catalog.from_dict(
    {
        "tables": {
            "lake.shop.sales": {"region": "varchar", "month": "integer", "amount": "bigint", "refund": "bigint"},
            "lake.shop.targets": {"amount": "bigint", "region": "varchar", "owner": "varchar"},
            "lake.shop.people": {
                "id": "bigint",
                "home": ADDRESS,
                "work": ADDRESS,
                "pets": "array(row(name varchar, age integer))",
                "places": f"map(varchar, {ADDRESS})",
                "other": "row(geo varchar, city row(lat double, lon double))",
            },
        },
        "views": {"lake.shop.located": {"sql": "SELECT home.geo AS spot, work FROM people"}},
    }
)


def analysis(sql):
    return analyze_script(sql, "trino", LAKE)[-1].to_dict()


@pytest.mark.parametrize("case", list(read_cases("trino_newest")))
def test_last_statement(case):
    assert summary(analysis(case.sql)) == case.expected


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("SELECT home.city FROM people", {"home": ["city"]}),
        ("SELECT p.home.geo.lat + home.geo.lon + id FROM people p", {"home": ["geo.lat", "geo.lon"], "id": None}),
        ("SELECT ROW(home.geo, home.geo.lat) FROM people", {"home": ["geo"]}),
        ("SELECT ROW(home, home.city) FROM people", {"home": None}),
        ("SELECT max(home.city) FILTER (WHERE work.geo.lat > 0) FROM people", {"home": ["city"], "work": ["geo.lat"]}),
        ("SELECT rank() OVER (ORDER BY home.city) FROM people", {"home": ["city"]}),
        ("SELECT spot.lat FROM located", {"home": ["geo.lat"]}),
        ("SELECT g.lon FROM (SELECT home.* FROM people) t (c, g)", {"home": ["geo.lon"]}),
        ("SELECT pets[id].name FROM people", {"pets": ["name"], "id": None}),
        ("SELECT places[home.city].geo.lat FROM people", {"places": ["geo.lat"], "home": ["city"]}),
        ("SELECT years FROM people, UNNEST(pets) u (called, years)", {"pets": ["age"]}),
        ("SELECT v.city FROM people, UNNEST(places) u (k, v)", {"places": ["city"]}),
        (
            "SELECT a.city FROM (SELECT home FROM people UNION ALL SELECT work FROM people) t (a)",
            {"home": ["city"], "work": ["city"]},
        ),
        # In these, the name is not that of a field of the column.
        (
            "SELECT a.city FROM (SELECT home FROM people UNION ALL SELECT other FROM people) t (a)",
            {"home": None, "other": None},
        ),
        ("SELECT CAST(home.geo AS row(lon double, lat double)).lat FROM people", {"home": ["geo"]}),
        ("SELECT home[2].lat FROM people", {"home": None}),
        ("SELECT transform(pets, each -> each.name) FROM people", {"pets": None}),
    ],
)
def test_an_input_names_the_fields_that_were_read(sql, expected):
    found = analysis(sql)
    [output] = found["column_lineage"]
    assert (found["gaps"], {each["column"]: each.get("fields") for each in output["inputs"]}) == ([], expected)
