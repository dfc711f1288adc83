"""Analysed statements written straight to a store, for tests of the graph that need no engine."""

import itertools
import time

from lineage import Catalog, analyze
from lineage.graph.settings import GraphSettings
from lineage.model.execution import Batch, DatasetChange, Definition, Execution, Shape, StatementContext, Viewer
from lineage.service.graph import GraphService

JOURNAL = "0123456789"
SHOP = "postgres.shop.public"
ACME = Viewer("acme", "etl")
EVERYONE = Viewer("*")
TABLES = {
    "sales": "id region revenue year customer_id",
    "customers": "id name",
    "totals": "region total",
    "report": "region total",
    "a": "id x",
    "b": "id y",
    "t": "id x z",
}
VIEWS = {"v": ("SELECT x AS k FROM a WHERE id > 0", "k")}


def dataset(table):
    return f"dataset:{SHOP}.{table}"


def column(name):
    return f"column:{SHOP}.{name}"


def short(node):
    """`dataset:sales`, `column:sales.id` or `derivation:totals`."""
    return node.replace(f"{SHOP}.", "").partition("#")[0]


def ids(reply, node_type=""):
    return {short(node["id"]) for node in reply["nodes"] if node["id"].startswith(node_type)}


def node_in(reply, node):
    [found] = [each for each in reply["nodes"] if node in (each["id"], short(each["id"]))]
    return found


def edge_in(reply, source, target):
    [found] = [edge for edge in reply["edges"] if (short(edge["from"]), short(edge["to"])) == (source, target)]
    return found


def _typed(columns):
    return dict.fromkeys(columns.split(), "integer")


class Traffic:
    def __init__(self, store):
        self.store = store
        self.tables = dict(TABLES)
        self.views = dict(VIEWS)
        self.days_ago = 0
        self._numbers = itertools.count(1)
        self._executions, self._definitions = [], []
        store.attach(JOURNAL)

    def run(self, sql, *changes, tenant="acme", labels=None, client=None, **outcome):
        """A change is (action, table, ...), as in DatasetChange. Nothing is written until the graph is asked for."""
        lineage, number = self._analyse(sql), next(self._numbers)
        context = StatementContext(
            f"c{number}", tenant, "postgres", "postgres", "shop", "public", "u", labels or {}, (), client or {}
        )
        shape = Shape(repr((sql, lineage)), sql, sql, lineage.kind, lineage, tuple(map(_change, changes)))
        at = self.now()
        outcome = {"status": "ok", "transaction": "committed", "rows": 2, "unit": number, "settled": at, **outcome}
        self._executions.append(Execution(number, context, shape, sql, at, snapshot=at, duration=1, **outcome))
        return f"q-{JOURNAL}{number:x}"

    def now(self):
        return time.time_ns() // 1000 - self.days_ago * 86_400_000_000

    def ask(self, question, sql, tenant="acme", **labels):
        return self.run(sql, tenant=tenant, labels={"user_question": question, **labels})

    def create(self, table, columns, query, **options):
        self.tables.pop(table, None)
        self.run(f"CREATE TABLE {table} AS {query}", ("create", table), **options)
        self.tables[table] = columns

    def rename(self, old, new, **options):
        self.run(f"ALTER TABLE {old} RENAME TO {new}", ("rename", old, f"{SHOP}.{new}"), **options)
        self.tables[new] = self.tables.pop(old)

    def drop(self, table, **options):
        self.run(f"DROP TABLE {table}", ("drop", table), **options)
        del self.tables[table]

    def define(self, table, comment=None, replaced_after=0, logic=(), **column_comments):
        columns = _typed(self.tables[table])
        self._definitions.append(
            Definition(
                f"{SHOP}.{table}",
                "table",
                columns,
                comment,
                column_comments,
                replaced_after=replaced_after,
                logic=logic,
            )
        )

    def define_partition(self, table, *parents, is_partition=True):
        self.tables.setdefault(table, self.tables[parents[0]] if parents else "")
        names = tuple(f"{SHOP}.{parent}" for parent in parents)
        columns, is_partition = _typed(self.tables[table]), is_partition and bool(parents)
        self._definitions.append(
            Definition(f"{SHOP}.{table}", "table", columns, parents=names, is_partition=is_partition)
        )

    def define_view(self, view, sql, columns, kind="view"):
        if kind == "view":
            self.views[view] = sql, columns
        self._definitions.append(Definition(f"{SHOP}.{view}", kind, _typed(columns), lineage=self._analyse(sql)))

    def flush(self):
        batch = Batch(next(self._numbers), time.time_ns() // 1000, self._executions, self._definitions)
        self.store.write(JOURNAL, batch)
        self._executions, self._definitions = [], []

    def graph(self, sole_tenant=None, **settings):
        self.flush()
        return GraphService(lambda: self.store, lambda: 0, GraphSettings(**settings), sole_tenant)

    def _analyse(self, sql):
        tables = {f"shop.public.{name}": _typed(columns) for name, columns in self.tables.items()}
        views = {
            f"shop.public.{name}": {"sql": text, "columns": _typed(names)} for name, (text, names) in self.views.items()
        }
        catalog = Catalog.from_dict({"tables": tables, "views": views})
        return analyze(sql, "postgres", catalog=catalog, database="shop", search_path=["public"]).lineage


def _change(change):
    action, table, *rest = change
    return DatasetChange(action, f"{SHOP}.{table}", *rest)
