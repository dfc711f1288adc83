"""What a large catalog costs: 2,000 tables in 20 schemas beside 20,000 in 200, each schema with a role of its own.

Run it with `python -m benchmarks.catalog`. Making the tables takes minutes; with `--url` they are kept on that server.
"""

import argparse
import re
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlsplit

import psycopg

from gateway.demo.postgres import start_postgres
from tests.support.gateway import running_gateway
from tests.support.waiting import wait_for

TABLES_A_SCHEMA = 100
SIZES = (2_000, 20_000)
PASSWORD = "benchmark"

_TABLE = """
CREATE TABLE {schema}.t{number} (
    id bigint PRIMARY KEY, parent bigint {key}, name text, state text DEFAULT 'new', amount numeric(12, 2),
    quantity int, created timestamptz DEFAULT now(), changed timestamptz)
"""
_LOGIC = """
CREATE FUNCTION {schema}.touch() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.changed := now(); RETURN NEW; END';
CREATE TRIGGER touch BEFORE UPDATE ON {schema}.t0 FOR EACH ROW EXECUTE FUNCTION {schema}.touch();
CREATE VIEW {schema}.totals AS
    SELECT p.name, sum(c.amount) AS total FROM {schema}.t1 c JOIN {schema}.t0 p ON p.id = c.parent GROUP BY 1;
GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {schema}
"""


def build(server_url, tables):
    """The URL of a database with so many tables. One in five has a foreign key; a schema has a view and a trigger."""
    name = f"catalog_{tables}"
    url = urlsplit(server_url)._replace(path=name).geturl()
    with psycopg.connect(server_url, autocommit=True) as server:
        if not server.execute("SELECT FROM pg_database WHERE datname = %s", [name]).rowcount:
            server.execute(f"CREATE DATABASE {name}")
    with psycopg.connect(url, autocommit=True) as database:
        made = {name for (name,) in database.execute("SELECT nspname FROM pg_namespace")}
        if missing := [schema for schema in schemas(tables) if schema not in made]:
            for schema in missing:
                _make_schema(database, schema)
            database.execute("VACUUM ANALYZE pg_class, pg_attribute, pg_depend, pg_type, pg_index, pg_constraint")
    return url


def schemas(tables):
    return [f"tenant_{number}" for number in range(tables // TABLES_A_SCHEMA)]


def _make_schema(database, schema):
    with database.transaction():
        if not database.execute("SELECT FROM pg_roles WHERE rolname = %s", [schema]).rowcount:
            database.execute(f"CREATE ROLE {schema} LOGIN PASSWORD '{PASSWORD}'")
        database.execute(f"CREATE SCHEMA {schema} AUTHORIZATION {schema}")
        for number in range(TABLES_A_SCHEMA):
            key = f"REFERENCES {schema}.t{number - 1}" if number % 5 == 1 else ""
            database.execute(_TABLE.format(schema=schema, number=number, key=key))
        database.execute(_LOGIC.format(schema=schema))


class Figures(NamedTuple):
    start: float  # seconds from the command to the first record
    other_database: float  # seconds from a login to its first record, where the URL names another database
    login: float  # the same for a role that the gateway has not seen, in a database that it knows
    fresh_login: float  # and for one that has just been created
    whole: float  # seconds from the command until the graph has the whole catalog
    cpu: float  # the recorder's seconds until then
    memory: float  # the recorder's peak, in MB, after a restart too
    check: float  # milliseconds of the database's CPU to confirm a statement's definitions, after a commit


def measure(server_url, tables):
    url, names = build(server_url, tables), schemas(tables)
    with tempfile.TemporaryDirectory() as directory:
        with running_gateway(Path(directory, "other"), server_url) as gateway:
            other_database = _first_record(gateway, url, names[-1])
        began = time.perf_counter()
        with running_gateway(Path(directory, "home"), url) as gateway:
            _first_record(gateway, url, names[-1])
            start = time.perf_counter() - began
            _wait_for_the_graph(gateway, url, names[-2])
            whole, cpu = time.perf_counter() - began, sum(gateway.child("recorder").cpu_times()[:2])
            login = median(_first_record(gateway, url, name) for name in names[:9])
            fresh_login = median(_fresh_login(gateway, url, names[0]) for _ in range(5))
            check, memory = _check(gateway, url, names[0]), _peak(gateway)
            gateway.restart()
            _first_record(gateway, url, names[-1])
            _wait_for_the_graph(gateway, url, names[-2])
            return Figures(start, other_database, login, fresh_login, whole, cpu, max(memory, _peak(gateway)), check)


def _first_record(gateway, url, role, schema=None):
    began = time.perf_counter()
    with gateway.connect(dbname=urlsplit(url).path[1:], user=role, password=PASSWORD) as connection:
        connection.execute(f"SELECT * FROM {schema}.totals" if schema else "SELECT * FROM totals")
        record = wait_for(lambda: _record(gateway, connection), "the record")
    assert (record["coverage"], len(record["upstream_tables"])) == ("complete", 2), record["gaps"]
    return time.perf_counter() - began


def _record(gateway, connection):
    reply = gateway.get(f"/api/v1/lineage/query/{connection.info.parameter_status('lineage.query_id')}")
    return reply.status_code == 200 and reply.json()


def _fresh_login(gateway, url, schema):
    with psycopg.connect(url, autocommit=True) as database:
        database.execute(f"CREATE ROLE newcomer LOGIN PASSWORD '{PASSWORD}' IN ROLE {schema}")
        try:
            return _first_record(gateway, url, "newcomer", schema)
        finally:
            database.execute("DROP ROLE newcomer")


def _wait_for_the_graph(gateway, url, schema):
    table = f"dataset:postgres.{urlsplit(url).path[1:]}.{schema}.t1"

    def is_whole():
        time.sleep(0.2)
        reply = gateway.get("/api/v1/lineage/impact", node=table)
        return reply.status_code == 200 and not reply.json()["blind_spots"] and "totals" in reply.text

    wait_for(is_whole, "the whole catalog", 600)


def _check(gateway, url, schema, count=50):
    """Each statement follows a commit, and is looked up before the next. So each has a reading of its own."""
    with gateway.connect() as client, psycopg.connect(url, autocommit=True) as direct:

        def run():
            client.execute(f"SELECT txid_current(), max(total) FROM {schema}.totals")
            assert gateway.last_record(client)["coverage"] == "complete"

        costs = []
        for _ in range(count):
            before = _readers_cpu(direct)
            run()
            costs += [spent - before[pid] for pid, spent in _readers_cpu(direct).items() if pid in before]
        return median(costs)


def _readers_cpu(direct):
    """Milliseconds, by the process id of each of the gateway's own connections. The server must be on this machine."""
    readers = "SELECT pid FROM pg_stat_activity WHERE application_name = 'lineage-gateway catalog'"
    spent = {}
    for (pid,) in direct.execute(readers):
        with suppress(OSError):
            spent[pid] = int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6
    return spent


def _peak(gateway):
    status = Path(f"/proc/{gateway.child('recorder').pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1000


_TITLES = Figures(
    "From the command to the first record, s",
    "The first record in a database that the URL does not name, s",
    "A role's first login, to its first record, s",
    "The same for a role that has just been created, s",
    "Until the graph has the whole catalog, s",
    "The recorder's CPU until then, s",
    "The recorder's peak memory, MB",
    "The database's CPU to find that nothing has changed, ms",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="of a PostgreSQL on this machine, as a superuser; by default a throwaway one")
    parser.add_argument("--tables", type=int, nargs=2, default=SIZES, help="the two sizes, each 1,000 or more")
    options = parser.parse_args()
    with ExitStack() as stack:
        url = options.url or stack.enter_context(start_postgres(15)).url()
        small, large = [measure(url, tables) for tables in options.tables]
    for title, first, second in zip(_TITLES, small, large, strict=True):
        print(f"{title}: {first:.3g} and {second:.3g}, {second / first:.1f} times")


if __name__ == "__main__":
    main()
