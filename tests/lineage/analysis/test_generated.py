"""Generated statements against PostgreSQL. Set GENERATED_QUERIES for a longer run."""

import os

import psycopg
import pytest

from lineage import Catalog, analyze
from lineage.model.analysis import view_query_sql
from lineage.model.names import TableName
from tests.support.oracle.judge import judge
from tests.support.oracle.truth import OracleError
from tests.support.queries import SCHEMA, Generator

pytestmark = pytest.mark.drill

COUNT = int(os.environ.get("GENERATED_QUERIES", "100"))


def test_generated_statements_are_exact(postgres18):
    wrong, refused = {}, {}
    with judge(postgres18, SCHEMA, ["public"]) as engine:
        for seed in range(COUNT):
            sql = Generator(seed).statement()
            try:
                if faults := engine.faults(sql):
                    wrong[seed] = (sql, faults)
            except OracleError as error:
                refused[seed] = str(error)
    assert wrong == {}
    # A few name a column that the engine finds in a relation that is in the FROM but not yet visible, and refuses.
    assert len(refused) <= COUNT // 50, refused


DEPENDENCIES = """SELECT c.relname, a.attname FROM pg_rewrite r
    JOIN pg_depend d ON d.objid = r.oid AND d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass
    JOIN pg_class c ON c.oid = d.refobjid JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = d.refobjsubid
    WHERE r.ev_class = %s::regclass"""


def test_a_generated_view_has_the_dependencies_that_the_engine_records(postgres18):
    """And each output's steps, followed one at a time, lead to exactly its inputs."""
    with judge(postgres18, SCHEMA, ["public"]) as engine:
        views = [f"g{seed}" for seed in range(COUNT) if made_a_view(engine, f"g{seed}", Generator(seed).statement())]
        catalog = Catalog.from_dict(engine.oracle.catalog(["public"]))
        queries = {
            view: analyze(view_query_sql(TableName(engine.database, "public", view)), catalog=catalog).lineage
            for view in ("w", *views)
        }
        behind_w = {("w", each.output): inputs(each) for each in queries["w"].column_lineage}
        for view in views:
            direct = queries[view].direct
            named = {
                (each.table.removeprefix("public."), name) for each in direct.sources for name in each.columns_read
            }
            true = set(engine.oracle.db.execute(DEPENDENCIES, [f"public.{view}"]).fetchall())
            # For a whole row, the engine records the relation and none of its columns.
            has_whole_row = "to_json" in catalog.relation(TableName(engine.database, "public", view)).sql
            assert named >= true if has_whole_row else named == true, view
            for opened, closed in zip(queries[view].column_lineage, direct.column_lineage, strict=True):
                assert inputs(opened) == {base for each in inputs(closed) for base in behind_w.get(each, [each])}
                assert {("w", step.column) for step in opened.through} == inputs(closed) & behind_w.keys()
    assert len(views) > COUNT // 2


def made_a_view(engine, name, sql):
    width = len(analyze(sql, catalog=engine.catalog).lineage.column_lineage)
    try:
        engine.oracle.db.execute(
            f"CREATE VIEW public.{name} ({', '.join(f'c{n}' for n in range(width))}) AS {sql}".encode()
        )
    except psycopg.Error:  # a write, for one
        return False
    return True


def inputs(output):
    return {(each.table, each.column) for each in output.inputs}
