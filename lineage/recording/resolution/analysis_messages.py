"""What the recorder and its analysis process say to each other.

    parent: a Task
    child:  a name, any number of times; the parent answers each with an Entry or None
    child:  a Result

or, for statements that the recorder has yet to come to:

    parent: a list of Tasks
    child:  for each a Result, or None if it gave that one up. It asks nothing.

The parent sends only when it has had every reply. So neither can be left writing to the other while that one writes.
"""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Iterable
from multiprocessing.connection import Connection
from typing import NamedTuple

import msgspec

from lineage.catalog.entries import CatalogKey, key_of
from lineage.model.analysis import Analysis, ResultColumn, SettingChange
from lineage.model.catalog import Change
from lineage.model.lineage import DefinitionKind, Lineage
from lineage.model.names import TableName
from lineage.model.routines import Signature
from lineage.model.upstream import Upstream


class RoutineSubject(NamedTuple):
    """A routine that is analysed by itself. A trigger function comes with one of its triggers."""

    signature: Signature
    table: TableName | None = None
    trigger: str = ""


class DefinitionSubject(NamedTuple):
    """A policy, a rule, a generated column or a default that is analysed by itself."""

    table: TableName
    kind: DefinitionKind
    name: str


class AnalysisRequest(NamedTuple):
    """All that an analysis depends on, apart from the entries that it looks up."""

    sql: str
    upstream: Upstream
    database: str | None
    search_path: tuple[str, ...]
    has_catalog: bool = True
    has_literals: bool = False  # Otherwise the literals in `sql` are neutral stand-ins.
    routine: RoutineSubject | DefinitionSubject | None = None  # in place of `sql`

    @property
    def key(self) -> Hashable:
        return (
            self.sql,
            self.upstream.name,
            self.database,
            self.search_path,
            self.has_catalog,
            self.has_literals,
            self.routine,
        )


class Task(NamedTuple):
    request: AnalysisRequest  # without the upstream's URL, which holds a password
    reuse_answers: bool = True  # The child may use the entries that it was given for earlier statements.
    forget_answers: bool = False


class Result(NamedTuple):
    """Pickle names a class for each kind of object, and would take longer over these than MessagePack takes in all."""

    encoded: bytes  # the lineage, the expected result and the names that were used
    changes: tuple[Change, ...]
    wants_literals: bool
    changed_settings: tuple[SettingChange, ...]

    @classmethod
    def of(cls, analysis: Analysis, used: Iterable[CatalogKey]) -> Result:
        parts = _Parts(analysis.lineage, analysis.result, tuple(used))
        try:
            encoded = msgspec.msgpack.encode(parts)
        except UnicodeEncodeError:  # a name with a lone surrogate
            encoded = pickle.dumps(parts)
        return cls(encoded, analysis.changes, analysis.wants_literals, analysis.changed_settings)

    def decoded(self) -> tuple[Analysis, list[CatalogKey]]:
        parts: _Parts = pickle.loads(self.encoded) if self.encoded.startswith(pickle.PROTO) else _decode(self.encoded)
        analysis = Analysis(parts.lineage, self.changes, parts.result, self.wants_literals, self.changed_settings)
        return analysis, list(map(key_of, parts.used))


class _Parts(NamedTuple):
    lineage: Lineage
    result: tuple[ResultColumn, ...] | None
    used: tuple[tuple[str, ...], ...]


_decode = msgspec.msgpack.Decoder(_Parts).decode


def send(connection: Connection, message: object) -> None:
    """`Connection.send` would set up a new pickler for each message."""
    connection.send_bytes(pickle.dumps(message))
