"""PostgreSQL judges the impact of every column of a random pipeline that was built through the gateway.

Whatever fails once the column is dropped must be in its impact, and a read that is listed as direct must show the
column's values. `IMPACT_SEEDS=50 pytest tests/live/test_impact_judged.py` tries more pipelines.
"""

import os
from contextlib import suppress
from typing import NamedTuple

import psycopg
import pytest

from tests.support.engines import fresh_database
from tests.support.gateway import running_gateway
from tests.support.pipelines import Pipeline
from tests.support.waiting import wait_for

pytestmark = pytest.mark.drill

SEEDS = range(int(os.environ.get("IMPACT_SEEDS", "3")))
MARK = 10**12


class Truth(NamedTuple):
    broken: set  # the query ids of the statements that fail without the column
    removed: set  # the names of the views that go with it
    marked: set  # the query ids of the reads that show its values


@pytest.fixture(scope="module")
def site(postgres15, tmp_path_factory):
    with (
        fresh_database(postgres15) as database,
        running_gateway(tmp_path_factory.mktemp("judged"), database.url) as gateway,
    ):
        yield database, gateway


def runs(engine, sql):
    with suppress(psycopg.ProgrammingError), engine.transaction(force_rollback=True):
        engine.execute(sql)
        return True
    return False


def judge(engine, pipeline, live, table, column):
    with engine.transaction(force_rollback=True):
        engine.execute(f"ALTER TABLE {table.name} DROP COLUMN {column.name} CASCADE")
        broken = {each.query_id for each in live if not runs(engine, each.sent)}
        removed = {view.name for view in pipeline.relations("view") if not runs(engine, f"TABLE {view.name} LIMIT 0")}
    with engine.transaction(force_rollback=True):
        engine.execute(f"UPDATE {table.name} SET {column.name} = {MARK}")
        jobs = [each for each in pipeline.statements if each.target]
        for job in sorted(jobs, key=lambda job: pipeline.objects.index(job.target)):
            engine.execute(job.sql())
        reads = [each for each in pipeline.statements if not each.target]
        marked = {each.query_id for each in reads if max(engine.execute(each.sql()).fetchone()) >= MARK}
    return Truth(broken, removed, marked)


def faults(client, node, truth, texts):
    impact = client.impact(node)
    assert not (impact["truncated"] or impact["queries_truncated"] or impact["writes_truncated"])
    listed = {each["query_id"] for each in (*impact["queries"], *impact["writes"])}
    direct = {each["query_id"] for each in impact["queries"] if not each["indirect"]}
    datasets = {each["name"].rpartition(".")[2] for each in impact["nodes"] if each["type"] == "dataset"}
    return [
        *(f"{node} misses {texts[each]}" for each in truth.broken - listed),
        *(f"{node} misses the view {each}" for each in truth.removed - datasets),
        *(f"{node} does not reach {texts[each]}" for each in direct - truth.marked),
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_impact_has_all_that_breaks_and_its_direct_reads_use_the_column(site, seed):
    database, gateway = site
    schema, texts = f"seed{seed}", {}
    with (
        gateway.connect() as relayed,
        psycopg.connect(database.url, autocommit=True) as engine,
        gateway.client() as client,
    ):

        def run(sql):
            print(sql + ";")  # shown when the test fails
            relayed.execute(sql)
            texts[query_id := relayed.info.parameter_status("lineage.query_id")] = sql
            return query_id

        run(f"CREATE SCHEMA {schema}")
        for connection in (relayed, engine):
            connection.execute(f"SET search_path = {schema}; SET jit = off")
        pipeline = Pipeline(seed, run)
        pipeline.build(steps=24)
        live = [each for each in pipeline.statements if runs(engine, each.sent)]
        truths = {
            f"column:postgres.{database.name}.{schema}.{table.name}.{column.name}": judge(
                engine, pipeline, live, table, column
            )
            for table in pipeline.relations("table", "partitioned")
            for column in table.columns
        }
        assert sum(len(truth.broken) for truth in truths.values()) > 10
        found = []

        def agrees():
            found[:] = [fault for node, truth in truths.items() for fault in faults(client, node, truth, texts)]
            return not found

        # The definitions of functions reach the graph with the next reading of the catalog.
        with suppress(AssertionError, TimeoutError):
            wait_for(agrees, "the graph", timeout=15)
        assert agrees(), "\n".join(found)
