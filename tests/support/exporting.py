"""Really analysed statements in a real store, for an export to follow."""

import json
import threading
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from lineage import Catalog, analyze
from lineage.export.follower import Follower
from lineage.model.execution import Definition, Shape, StatementContext
from lineage.model.upstream import Upstream
from lineage.sqltext import statements
from tests.support.stores import Gateway
from tests.support.waiting import wait_for

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
UPSTREAMS = {"postgres": Upstream("postgres", "postgres", "postgresql://reader:planted-password@db.internal/shop")}
TABLES = {
    "sales": ("id", "customer_id", "region", "year", "revenue"),
    "customers": ("id", "name", "segment"),
    "totals": ("region", "total", "owner"),
    "audit": ("id", "note"),
    'odd."name"/::>': ("a.b", "Line\nTwo"),
}
SELECT = "SELECT region, SUM(revenue) FROM sales WHERE year = 2025 AND region <> 'planted-literal' GROUP BY region"
INSERT = (
    "INSERT INTO totals (region, total) SELECT s.region, SUM(s.revenue) FROM sales s"
    " JOIN customers c ON c.id = s.customer_id WHERE c.segment = 'planted-literal' GROUP BY s.region"
)
TWO_WRITES = (
    "WITH a AS (INSERT INTO audit (id) SELECT id FROM customers WHERE segment = 'x')"
    " INSERT INTO totals (total) SELECT revenue FROM sales"
)
TRACE_ID, PARENT_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
AGENT = {
    "user_question": "What is planted-question <b>revenue</b>?",
    "agent_pipeline": "router_agent,sql_agent",
    "session_id": "sess-1",
    "traceparent": f"00-{TRACE_ID}-{PARENT_ID}-01",
}


def schema_validator(name):
    schema = json.loads((SCHEMAS / name).read_text())
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@cache
def shape_of(sql):
    (statement,) = statements(sql, "postgres")
    tables = {
        'shop.public."' + name.replace('"', '""') + '"': dict.fromkeys(columns, "text")
        for name, columns in TABLES.items()
    }
    catalog, form = Catalog.from_dict({"tables": tables}), statement.form
    lineage = analyze(form.neutral, "postgres", catalog, database="shop", search_path=["public"]).lineage
    return Shape(form.fingerprint, form.fingerprint, form.masked, lineage.kind, lineage)


def context_of(tenant="acme", **labels):
    fields = (tenant, "postgres", "postgres", "shop", "public", "agent", labels, (), {})
    return StatementContext(repr(fields), *fields)


class Recorded:
    """One gateway's records, and the followers of them."""

    def __init__(self, site):
        self.site = site
        self.gateway = Gateway(site.open(), "00000000a1", site.clock)

    def run(self, sql, labels=None, count=1, **outcome):
        """Record a statement so many times, and give the ids."""
        shape, context = shape_of(sql), context_of(**labels or {})
        executions = [self.gateway.execution(shape, context, sql=sql, **outcome) for _ in range(count)]
        return self.gateway.write(*executions)

    def define(self, *names, **fields):
        """As the recorder does once it has read the catalog."""
        columns = {name: dict.fromkeys(TABLES[name], "text") for name in names}
        found = [Definition(f"postgres.shop.public.{name}", "table", columns[name], **fields) for name in names]
        self.gateway.write(definitions=found)

    def items(self):
        """All that has settled, as an export is given it."""
        return self.gateway.store.exports.claim("unconfirmed", self.gateway.journal).items

    def follower(self, open_sink):
        return Follower("test", self.gateway.journal, self.site.open, open_sink)

    @contextmanager
    def following(self, open_sink):
        stop = threading.Event()
        thread = threading.Thread(target=self.follower(open_sink).run, args=(stop,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def export(self, open_sink):
        """Deliver what there is, as a gateway that is stopping does, and give the status."""
        stop = threading.Event()
        stop.set()
        self.follower(open_sink).run(stop)
        return self.status

    @property
    def status(self):
        return self.gateway.store.exports.status(self.gateway.journal, ["test"])["test"]

    def wait_until_delivered(self):
        return wait_for(lambda: (status := self.status)["lag"] == 0 and status, "the export")
