"""The gateway's processes see a system clock that the test can step. PostgreSQL keeps the real one."""

import os

import pytest

from tests.support.resolving import inputs
from tests.support.stamps import sent

pytestmark = pytest.mark.drill

STEPPED_CLOCK = """
import os, time
real = time.time_ns
time.time_ns = lambda: real() + int(os.readlink({link!r})) * 10**9
time.time = lambda: time.time_ns() / 1e9
"""


def test_a_step_either_way_changes_no_lineage(database, start_gateway, tmp_path):
    def step_to(seconds):
        (tmp_path / "draft").symlink_to(str(seconds))
        (tmp_path / "draft").replace(tmp_path / "offset")

    step_to(0)
    (tmp_path / "sitecustomize.py").write_text(STEPPED_CLOCK.format(link=str(tmp_path / "offset")))
    path = os.pathsep.join(filter(None, (str(tmp_path), os.environ.get("PYTHONPATH"))))
    database.run("CREATE TABLE a (x int); CREATE TABLE b (x int); CREATE TABLE c (x int); CREATE VIEW v AS TABLE a")
    gateway = start_gateway(database.url, env={"PYTHONPATH": path})
    times = []
    with gateway.connect() as connection:

        def copy():
            record = gateway.record(sent(connection, "INSERT INTO c SELECT x FROM v UNION ALL SELECT 1"))
            times.append(record["timestamp"])
            return inputs(record)["x"], record["coverage"], record["target"]["version"]

        assert copy() == (["public.a.x"], "complete", 1)
        steps = [(-3600, database.run, "b"), (-7200, connection.execute, "a"), (3600, database.run, "b")]
        for version, (offset, run, table) in enumerate(steps, start=2):
            step_to(offset)
            run(f"CREATE OR REPLACE VIEW v AS TABLE {table}")
            assert copy() == ([f"public.{table}.x"], "complete", version)
    assert times == sorted(times)
    assert "the system's clock has stepped by -3600 s" in gateway.log
