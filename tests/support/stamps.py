"""A database with stamps behind a real gateway. No login in it is a superuser."""

import asyncio
import json
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psycopg

from lineage.model.upstream import Upstream
from lineage.stamps import admin, script
from tests.support.engines import Database, fresh_database, unique_name
from tests.support.gateway import Gateway, running_gateway

PASSWORD = "secret"


def write_script(url, table, write=script.turn_on, **options):
    async def run():
        async with admin.administering(Upstream("postgres", "postgres", url)) as connection:
            return write(await admin.find_target(connection, table), **options)

    return asyncio.run(run())


def last_id(connection):
    return connection.info.parameter_status("lineage.query_id")


def sent(connection, sql, parameters=None, **options):
    connection.execute(sql, parameters, **options)
    return last_id(connection)


@dataclass
class Site:
    database: Database
    owner: str  # of the database and its tables
    reader: str  # the gateway's login
    writer: str  # has the owner's default grants, and names its tenant
    gateway: Gateway = None

    def url(self, role):
        return self.database.server.url(self.database.name, role, PASSWORD)

    def direct(self, role=None):
        return psycopg.connect(self.url(role or self.owner), autocommit=True)

    def run(self, sql):
        """As the owner, past the gateway."""
        with self.direct() as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def connect(self, tenant="acme", role=None, **options):
        return self.gateway.connect(user=role or self.writer, options=f"-c lineage.tenant_id={tenant}", **options)

    def stamp(self, table, **modes):
        self.run(write_script(self.url(self.owner), table, readers=[self.reader], **modes))

    def table(self, columns="id int PRIMARY KEY, a text, b int", suffix="", **modes):
        """The name of a new stamped table."""
        name = unique_name("t")
        self.run(f"CREATE TABLE {name} ({columns}) {suffix}")
        self.stamp(name, **modes)
        return name

    def dataset(self, table, schema="public"):
        return f"postgres.{self.database.name}.{schema}.{table}"

    def get(self, table, key, tenant="*", **parameters):
        key = json.dumps(key if isinstance(key, dict) else {"id": key})
        return self.gateway.get("/api/v1/provenance", tenant, dataset=self.dataset(table), key=key, **parameters)

    def row(self, table, key, tenant="*", **parameters):
        response = self.get(table, key, tenant, **parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def writers(self, table, key, tenant="*"):
        """Each field's statement, or else its origin."""
        fields = self.row(table, key, tenant)["fields"]
        return {name: field["query_id"] or field["origin"] for name, field in fields.items()}

    def history(self, table, key, column, *members, tenant="*"):
        """Oldest first, with `...` for a member that is absent."""
        changes = self.row(table, key, tenant)["fields"][column]["history"]
        return [tuple(change.get(name, ...) for name in members) for change in reversed(changes)]

    def rows(self, query_id, tenant="*", **parameters):
        return self.gateway.get("/api/v1/provenance", tenant, query_id=query_id, **parameters).raise_for_status().json()


@contextmanager
def stamped_site(server, directory):
    roles = [unique_name(name) for name in ("owner", "reader", "writer")]
    superuser = Database(server, "postgres")
    with ExitStack() as stack:
        for role in roles:
            superuser.run(f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'")
            stack.callback(superuser.run, f"DROP ROLE {role}")
        site = Site(stack.enter_context(fresh_database(server)), *roles)
        superuser.run(f"ALTER DATABASE {site.database.name} OWNER TO {site.owner}")
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"):
            site.run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {site.writer}")
        site.table()
        config = f'[tenants]\nshared = "etl"\nlogins.{site.writer} = "*"\n'
        site.gateway = stack.enter_context(running_gateway(directory, site.url(site.reader), config=config))
        yield site
