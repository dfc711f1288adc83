"""The graph's tables and their rows.

A row belongs to one tenant. Writing a row that exists merges the two by sums and maxima, so neither the order of
batches nor the gateway that wrote them matters, and a rename can move rows by writing them again.
"""

from __future__ import annotations

from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import orjson

from lineage.database import Row, Transaction, clean
from lineage.graph.ids import HASH_BITS, PASSING, TYPES, key_of
from lineage.model.lineage import Lineage
from lineage_client.graph.ids import name_of

CATALOG = ""  # the tenant of what the engine's catalog says
DAY = 86_400_000_000
EVIDENCE_DAYS = 90
VERDICTS = (None, "checked", "complete", "partial", "opaque", "mismatch")
# A node's `dropped` is 0 or 1. A dataset's may also be:
DROPPED_IT = 2  # the row's own tenant dropped it
NAME_REUSED = 3  # and since it was dropped, another tenant has made a table of that name

# An edge's current counts, as an entry of `earlier`.
LAST_DAY = (
    "'[' || "
    + " || ',' || ".join(f"graph_edges.{name}" for name in ("day", "runs", "row_count", "failures"))
    + " || '],'"
)
_EARLIER_LENGTH = EVIDENCE_DAYS * 30
IS_PASSING = f"node >> {HASH_BITS} IN {tuple(map(TYPES.index, PASSING))}"

_SCHEMA = f"""
CREATE TABLE graph_nodes (
    node BIGINT NOT NULL, tenant TEXT NOT NULL, name TEXT NOT NULL, folded TEXT NOT NULL, dataset BIGINT,
    kind TEXT NOT NULL, detail TEXT NOT NULL, verdict BIGINT NOT NULL, seen BIGINT NOT NULL, last_run TEXT NOT NULL,
    reads BIGINT NOT NULL, writes BIGINT NOT NULL, created BIGINT NOT NULL, dropped BIGINT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (node, tenant)
) WITHOUT ROWID;
CREATE INDEX graph_nodes_dataset ON graph_nodes (dataset, node) WHERE dataset IS NOT NULL;
CREATE INDEX graph_nodes_passing ON graph_nodes (seen) WHERE {IS_PASSING};
CREATE TABLE graph_edges (
    dst BIGINT NOT NULL, src BIGINT NOT NULL, tenant TEXT NOT NULL, day BIGINT NOT NULL, made BIGINT NOT NULL,
    carries BIGINT NOT NULL, shapes_rows BIGINT NOT NULL, transformation TEXT NOT NULL,
    runs BIGINT NOT NULL, row_count BIGINT NOT NULL, failures BIGINT NOT NULL, last_run TEXT NOT NULL,
    earlier TEXT NOT NULL,
    PRIMARY KEY (dst, src, tenant)
) WITHOUT ROWID;
CREATE INDEX graph_edges_src ON graph_edges (src, dst);
CREATE TABLE graph_renames (name TEXT PRIMARY KEY, former TEXT NOT NULL, at BIGINT NOT NULL) WITHOUT ROWID;
CREATE INDEX graph_renames_former ON graph_renames (former);
CREATE TABLE graph_words (
    word TEXT NOT NULL, dataset BIGINT NOT NULL, tenant TEXT NOT NULL, field BIGINT NOT NULL, node BIGINT NOT NULL,
    PRIMARY KEY (word, dataset, tenant, field)
) WITHOUT ROWID;
CREATE INDEX graph_words_dataset ON graph_words (dataset);
CREATE TABLE graph_vocabulary (word TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_STEMS = {
    "sqlite": """
CREATE VIRTUAL TABLE graph_stems USING fts5(word, tokenize = 'porter unicode61');
CREATE TRIGGER graph_stem AFTER INSERT ON graph_vocabulary BEGIN INSERT INTO graph_stems VALUES (new.word); END;
CREATE TRIGGER graph_unstem AFTER DELETE ON graph_vocabulary
BEGIN DELETE FROM graph_stems WHERE graph_stems MATCH '"' || old.word || '"' AND word = old.word; END;
""",
    "postgres": """
CREATE INDEX graph_stems ON graph_vocabulary (to_tsvector('english', word));
""",
}


class NodeRow(NamedTuple):
    node: int
    tenant: str
    name: str
    folded: str  # what a substring search looks at
    dataset: int | None  # the dataset that it is, or that it is a column or derivation of
    kind: str = ""  # a relation's kind, a column's type or a derivation's operation
    detail: str = ""  # a database comment, or a query's masked SQL
    verdict: int = 0  # see `rank_verdict`
    seen: int = 0
    last_run: str = ""  # a packed `Run`; of a dataset, its last write
    reads: int = 0
    writes: int = 0
    created: int = 0
    dropped: int = 0  # of a query: a rename has taken its edges along
    position: int = 0  # of a column in its definition, from 1


class EdgeRow(NamedTuple):
    """The counts are those of `day`. When a later day is written they move to `earlier`, so an edge stays one row."""

    dst: int  # leads the key, which keeps most of a statement's edges on one page
    src: int
    tenant: str
    day: int
    made: int  # by a statement that succeeded, or by a definition; failures alone make no edge
    carries: int  # the value reaches the other end
    shapes_rows: int  # it filters, joins or groups
    transformation: str
    runs: int = 0
    row_count: int = 0
    failures: int = 0
    last_run: str = ""
    earlier: str = ""  # `[day,runs,rows,failures],` for each day, the latest first, cut off at any point

    def moved(self, src: int, dst: int) -> EdgeRow:
        """Between other nodes, and fit to merge with a row of any day."""
        earlier = f"[{self.day},{self.runs},{self.row_count},{self.failures}]," + _whole_days(self.earlier)
        return self._replace(src=src, dst=dst, runs=0, row_count=0, failures=0, earlier=earlier)


class Run(NamedTuple):
    at: int
    status: str
    rows: int | None
    query_id: str

    def pack(self) -> str:
        """A text that sorts by time, so that SQL's `max` keeps the latest run whole."""
        return f"{self.at:017d} {self.status} {'' if self.rows is None else self.rows} {self.query_id}"

    @classmethod
    def unpack(cls, text: str) -> Run | None:
        if not text:
            return None
        at, status, rows, query_id = text.split(" ", 3)
        return cls(int(at), status, int(rows) if rows else None, query_id)


def _merging(table: str, key: str, merges: dict[str, str]) -> str:
    changes = ", ".join(
        f"{name} = " + rule.format(f"{table}.{name}", f"excluded.{name}")
        for rule, names in merges.items()
        for name in names.split()
    )
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"


_MERGE_NODE = _merging(
    "graph_nodes",
    "node, tenant",
    {
        "greatest({}, {})": "folded kind detail verdict seen last_run created position",
        "least({}, {})": "dropped",
        "{} + {}": "reads writes",
    },
)
_NEW_DAY = "excluded.day > graph_edges.day"
_MERGE_EDGE = _merging(
    "graph_edges",
    "dst, src, tenant",
    {
        "greatest({}, {})": "day made carries shapes_rows transformation last_run",
        f"CASE WHEN {_NEW_DAY} THEN 0 ELSE {{}} END + {{}}": "runs row_count failures",
        f"substr(CASE WHEN {_NEW_DAY} THEN {LAST_DAY} ELSE '' END || {{1}} || {{0}}, 1, {_EARLIER_LENGTH})": "earlier",
    },
)


def create(tx: Transaction) -> None:
    tx.script(_SCHEMA + _STEMS[tx.engine])


def put_nodes(tx: Transaction, rows: Iterable[NodeRow]) -> None:
    tx.load("graph_nodes", NodeRow._fields, sorted(rows, key=itemgetter(0)), _MERGE_NODE)


def put_edges(tx: Transaction, rows: Iterable[Row]) -> None:
    """Each row has the fields of an EdgeRow."""
    tx.load("graph_edges", EdgeRow._fields, sorted(rows), _MERGE_EDGE)  # by key, and then by day


def counts_since(first_day: int, histories: Iterable[str]) -> tuple[int, int, int]:
    """The runs, rows and failures in texts of the form of `EdgeRow.earlier`."""
    runs = rows = failures = 0
    for day in orjson.loads(f"[{''.join(map(_whole_days, histories))[:-1]}]"):
        if day[0] >= first_day:
            runs, rows, failures = runs + day[1], rows + day[2], failures + day[3]
    return runs, rows, failures


def _whole_days(earlier: str) -> str:
    days, end, _ = earlier.rpartition("],")
    return days + end


def node_row(node: str, tenant: str, dataset: str | None, kind: str = "", detail: str = "") -> NodeRow:
    name, kind, detail = clean(name_of(node)), clean(kind), clean(detail)
    owner = None if dataset is None else key_of(f"dataset:{dataset}")
    return NodeRow(key_of(node), tenant, name, fold(name, detail if dataset else ""), owner, kind, detail)


def fold(name: str, description: str) -> str:
    """The line break lets a search ask for the end of a name."""
    return f"{name}\n{description}".casefold()


def grade(lineage: Lineage, check: str) -> int:
    """A statement's position in VERDICTS."""
    if check == "mismatch":
        return VERDICTS.index("mismatch")
    complete = lineage.coverage == "complete"
    return VERDICTS.index("checked" if complete and check == "matches" else lineage.coverage)


def rank_verdict(position: int, day: int, written: bool) -> int:
    """A number whose maximum prefers a write to a read, then the later day, then the worse verdict."""
    return written << 32 | day << 3 | position


def verdict_of(rank: int) -> str | None:
    return VERDICTS[rank & 7]
