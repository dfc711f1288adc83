"""Generated statements against PostgreSQL. Set GENERATED_QUERIES for a longer run."""

import os

from tests.support.oracle.judge import judge
from tests.support.oracle.truth import OracleError
from tests.support.queries import SCHEMA, Generator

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
