"""Tell statements apart by their first words, and resolve those that read or write rows."""

from __future__ import annotations

from dataclasses import replace

from sqlglot import exp

from lineage.analysis import table_procedures
from lineage.analysis.ddl import DdlAnalyzer
from lineage.analysis.effects.changes import RowChange
from lineage.analysis.effects.events import fire_event_triggers
from lineage.analysis.effects.truncation import apply_truncation
from lineage.analysis.errors import Opaque
from lineage.analysis.findings import FoundWrite
from lineage.analysis.observing.operands import resolver_for
from lineage.analysis.parse import parse_expression
from lineage.analysis.repair.keywords import QUERY_STARTS, WRITE_STARTS, words
from lineage.analysis.repair.placeholders import placeholder_of
from lineage.analysis.report import ResolvedStatement
from lineage.analysis.resolve.calls import Output
from lineage.analysis.resolve.scope import Scope
from lineage.analysis.tokens import STRING, NodeCursor
from lineage.analysis.values import CONSTANT, Field
from lineage.model import lake
from lineage.model.catalog import Define, Refetch
from lineage.sqltext import string_value

QUERY_OR_WRITE = QUERY_STARTS | WRITE_STARTS | {"("}
_MAINTENANCE = words("ANALYSE ANALYZE CHECKPOINT CLUSTER DESC DESCRIBE LOAD LOCK REINDEX SHOW VACUUM")
_PERMISSIONS = words("DENY GRANT REASSIGN REVOKE SECURITY")
_LONGEST_COMMAND = 6  # words, as in CREATE OR REPLACE TEMPORARY RECURSIVE VIEW
_FALSE = ("false", "off", "0", "'false'", "'off'", "'0'")


class StatementAnalyzer(DdlAnalyzer):
    def statement(self, cursor: NodeCursor) -> ResolvedStatement:
        if cursor.key in QUERY_OR_WRITE:
            return self._select_into(cursor) or self._rows(cursor)
        verb = cursor.next().key
        if verb in _PERMISSIONS and self.environment.dialect == "postgres" and not cursor.has("ON"):
            return ResolvedStatement("ddl", changes=[Refetch()])  # Memberships and owners decide which policies apply.
        if verb in _MAINTENANCE or verb in _PERMISSIONS:
            return ResolvedStatement("other" if verb in _MAINTENANCE else "ddl")
        handlers = {
            "ALTER": self.alter,
            "CALL": self._call,
            "COMMENT": self.comment,
            "COPY": self._copy,
            "CREATE": self.create,
            "DO": self._do,
            "DROP": self.drop,
            "EXPLAIN": self._explain,
            "IMPORT": self.unmodelled,
            "REFRESH": self._refresh,
            "TRUNCATE": self._truncate,
        }
        if verb not in handlers:
            raise Opaque("syntax_error", "the statement could not be parsed: its first word starts no known statement")
        return handlers[verb](cursor)

    def event_triggers(self, cursor: NodeCursor) -> None:
        """Follow those that the statement under `cursor` fires, once the statement itself has been resolved."""
        keys = [node.key for node in cursor.nodes[:_LONGEST_COMMAND]]
        makes_table = any(write.operation == "create_table_as" for write in self.findings.writes)
        fire_event_triggers(
            self.resolver(cursor).evaluator(), ["SELECT", "INTO"] if makes_table and keys[0] != "CREATE" else keys
        )

    def _rows(self, cursor: NodeCursor) -> ResolvedStatement:
        tree, outputs = self.resolve(cursor)
        target = self.findings.target
        if isinstance(tree, exp.Query):
            return ResolvedStatement("write" if target else "read", outputs, describable=True)
        return ResolvedStatement("write", outputs, target, describable=bool(outputs))

    def _select_into(self, cursor: NodeCursor) -> ResolvedStatement | None:
        """`SELECT a INTO t FROM u` is `CREATE TABLE t AS SELECT a FROM u`."""
        keys = [node.key for node in cursor.nodes]
        places = [
            at for at in range(cursor.at + 1, len(keys)) if keys[at] == "INTO" and keys[at - 1] not in ("AS", ".")
        ]
        if not places or "SELECT" not in keys[: places[0]]:
            return None
        before = cursor.nodes[cursor.at : places[0]]
        cursor.seek(places[0] + 1)
        temporary = self.persistence(cursor)
        cursor.take("TABLE")
        name = self.environment.new_name(cursor.qualified_name(), temporary=temporary)
        return self.create_as(name, "table", [], NodeCursor(before + cursor.until(()), cursor.source))

    def procedure(self, cursor: NodeCursor) -> list[Output]:
        """Follow what comes after CALL."""
        tree, notes = parse_expression(cursor.until(()), cursor.source)
        calls = [each.this for each in tree.expressions]
        if len(calls) != 1 or type(calls[0]) is not exp.Anonymous or placeholder_of(calls[0]):
            raise Opaque("syntax_error", "the statement could not be parsed: CALL takes a procedure and its arguments")
        return resolver_for(self.environment, notes, self.findings).procedure(calls[0], self.scope)

    def _call(self, cursor: NodeCursor) -> ResolvedStatement:
        if self.environment.dialect == "trino":
            return table_procedures.call(self.resolver(cursor), cursor)
        outputs = [each.field for each in self.procedure(cursor)]
        return ResolvedStatement("other", outputs, describable=bool(outputs))

    def _do(self, cursor: NodeCursor) -> ResolvedStatement:
        language, body = "plpgsql", None
        while not cursor.done:
            is_language, node = cursor.take("LANGUAGE"), cursor.next()
            text = string_value(cursor.source.tokens[node.index]) if node.key == STRING else node.name
            if is_language:
                language = node.name or (text if text == "plpgsql" else "another language")
            else:
                body = text
        self.environment.bodies.block(language, body, cursor.source.has_literals, self.environment, self.findings)
        return ResolvedStatement("other")

    def _explain(self, cursor: NodeCursor) -> ResolvedStatement:
        """Only EXPLAIN ANALYZE runs its statement, and then the client gets the plan in place of the rows."""
        runs = bool(cursor.take_any(("ANALYZE", "ANALYSE")))
        cursor.take("VERBOSE")
        if not runs and cursor.key == "(" and cursor.node.items[:1] and cursor.node.items[0].key not in QUERY_OR_WRITE:
            for option in cursor.group().split():
                if option.node.name in ("analyze", "analyse"):
                    runs = option.nodes[-1].text.lower() not in _FALSE
        if not runs:
            return ResolvedStatement("other")
        if cursor.key == "EXPLAIN":
            raise cursor.unexpected()
        if cursor.take("DECLARE"):
            cursor.until(("FOR",))
            cursor.expect("FOR")
        statement = self.statement(cursor)
        statement.describable = False
        return statement

    def _copy(self, cursor: NodeCursor) -> ResolvedStatement:
        if cursor.key == "(":
            statement = self._rows(cursor.group())
            statement.describable = False
            return statement
        cursor.take("BINARY")
        parts = cursor.qualified_name()
        columns = cursor.group().names() if cursor.key == "(" else []
        if cursor.take("FROM"):
            return self._copy_from(parts, columns, cursor)
        cursor.expect("TO")
        resolver = self.resolver(cursor)
        scope = Scope([resolver.named_relation(parts, Scope([], None))], None)
        outputs = [Field(name, resolver.column([name], scope)) for name in columns]
        return ResolvedStatement("read", outputs or resolver.star([], scope))

    def _copy_from(self, parts: list[str], columns: list[str], cursor: NodeCursor) -> ResolvedStatement:
        resolver = self.resolver(cursor)
        target = resolver.target(parts, "copy")
        change = RowChange("insert", obeys_rules=False)
        for name in columns or target.columns:
            resolver.assign(target, change, name, CONSTANT)
        if any(node.key == "(" and "DEFAULT" in [item.key for item in node.items] for node in cursor.nodes):
            change.defaulted.update(change.columns)  # The option DEFAULT names a marker that any field may hold.
        resolver.make_change(target, change)
        resolver.record(target)
        # The WHERE of a COPY FROM tests the incoming rows, which no table holds yet.
        return ResolvedStatement("write", target=target.write)

    def _refresh(self, cursor: NodeCursor) -> ResolvedStatement:
        cursor.expect("MATERIALIZED", "VIEW")
        cursor.take("CONCURRENTLY")
        resolver = self.resolver(cursor)
        name, view = resolver.locate(cursor.qualified_name())
        for gap in (lake.UNREFRESHED, lake.MAY_LAPSE):  # They are about reading the view, and this writes it.
            self.findings.gaps.pop(gap, None)
        emptied = cursor.take("WITH", "NO", "DATA")
        write = FoundWrite(name, view, "truncate" if emptied else "refresh")
        if view and not emptied:
            # The query runs as the view's owner, and so do the functions that it calls.
            owned = replace(self.environment, role=view.logic.owner or self.environment.role)
            resolver = type(resolver)(owned, resolver.notes, self.findings)
            write.columns = {each.name: each.value for each in resolver.view_fields(view, in_view=False) if each.name}
        self.findings.writes.append(write)
        if view and lake.UNREFRESHED in view.gaps:
            filled = replace(view, gaps=tuple(gap for gap in view.gaps if gap != lake.UNREFRESHED))
            return ResolvedStatement("write", target=write, changes=[Define(filled, is_new=False)])
        return ResolvedStatement("write", target=write)

    def _truncate(self, cursor: NodeCursor) -> ResolvedStatement:
        cursor.take("TABLE")
        resolver = self.resolver(cursor)
        writes = []
        for _ in cursor.commas():
            only = cursor.take("ONLY")
            writes.append(FoundWrite(*resolver.locate(cursor.qualified_name()), "truncate", only=only))
            cursor.take("*")
        self.findings.writes += writes
        apply_truncation(resolver.evaluator(), writes, cascade=cursor.has("CASCADE"))
        return ResolvedStatement("write", target=writes[0])
