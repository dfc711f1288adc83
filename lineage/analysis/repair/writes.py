"""INSERT, UPDATE, DELETE and MERGE."""

from __future__ import annotations

from lineage.analysis.repair.expressions import holds_query
from lineage.analysis.repair.output import AS, COMMA, EQUALS
from lineage.analysis.repair.placeholders import STAR, Placeholder, name_token
from lineage.analysis.repair.queries import QueryRepair
from lineage.analysis.tokens import Node, NodeCursor


class WriteRepair(QueryRepair):
    def write(self, cursor: NodeCursor) -> None:
        verb = cursor.next().key
        self.words(verb)
        {"INSERT": self._insert, "UPDATE": self._update, "DELETE": self._delete, "MERGE": self._merge}[verb](cursor)
        if cursor.take("RETURNING"):
            self._returning(cursor)

    def _copy(self, cursor: NodeCursor, *keys: str) -> None:
        cursor.expect(*keys)
        self.words(*keys)

    def _insert(self, cursor: NodeCursor) -> None:
        self._copy(cursor, "INTO")
        name = cursor.qualified_name()
        self._branch(cursor)
        self.tokens += (name_token(name), AS, name_token((cursor.name() if cursor.take("AS") else "",)))
        self._inserted_columns(cursor)
        if cursor.take("DEFAULT", "VALUES"):
            self.open()
            self.words("SELECT")
            self.close()
        else:
            self.subquery(NodeCursor(self._inserted_query(cursor), cursor.source))
        if cursor.take("ON", "CONFLICT"):
            self._on_conflict(cursor)

    def _branch(self, cursor: NodeCursor) -> None:
        if self.trino and cursor.take("@"):
            self.notes.branch = cursor.name()

    def _inserted_columns(self, cursor: NodeCursor) -> None:
        if cursor.key == "(" and not holds_query(cursor.node):
            self.column_list(cursor.group())
        else:
            self.open()
            self.names((STAR,))
            self.close()
        if cursor.take("OVERRIDING"):
            cursor.skip(2)

    def _inserted_query(self, cursor: NodeCursor) -> list[Node]:
        nodes: list[Node] = []
        while not cursor.done and (self.trino or not _ends_inserted_query(cursor, nodes)):
            nodes.append(cursor.next())
        return nodes

    def _on_conflict(self, cursor: NodeCursor) -> None:
        self.words("ON", "CONFLICT")
        if cursor.take("ON", "CONSTRAINT"):
            cursor.name()
        elif cursor.key == "(":
            self.open()
            self.open(Placeholder.ROW)
            for element in cursor.group().split():  # each may go on with a collation and an operator class
                self.primary(element)
                self.emit(COMMA)
            self.close()
            self.close()
            self.where(cursor)
        self._copy(cursor, "DO")
        if cursor.take("NOTHING"):
            self.words("NOTHING")
        else:
            self._copy(cursor, "UPDATE")
            self._assignments(cursor)
            self.where(cursor)

    def _target(self, cursor: NodeCursor) -> None:
        only = not self.trino and cursor.key == "ONLY"
        name = self.table_name(cursor)
        self._branch(cursor)
        if only:
            self.notes.only_targets.add(tuple(name))
        self.alias(cursor, unless="SET")

    def _update(self, cursor: NodeCursor) -> None:
        self._target(cursor)
        self._assignments(cursor)
        if cursor.take("FROM"):
            self.words("FROM")
            self.joined(lambda: self.from_list(cursor))
        self.where(cursor)

    def _delete(self, cursor: NodeCursor) -> None:
        self._copy(cursor, "FROM")
        self._target(cursor)
        if cursor.take("USING"):
            self.words("USING")
            self.joined(lambda: self.from_list(cursor))
        self.where(cursor)

    def _assignments(self, cursor: NodeCursor) -> None:
        self._copy(cursor, "SET")
        self.each(cursor, self._assignment)

    def _assignment(self, cursor: NodeCursor) -> None:
        """Write `target = ROW(value)`, or `ROW(target, ...) = ROW(value)`."""
        if cursor.key == "(":
            self.listed(Placeholder.ROW, cursor.group(), self._assigned)
        else:
            self._assigned(cursor)
        cursor.expect("=")
        self.emit(EQUALS)
        self.open(Placeholder.ROW)
        self.cell(cursor)
        self.close()

    def _assigned(self, cursor: NodeCursor) -> None:
        start = len(self.tokens)
        self.emit(name_token((cursor.name(),)))
        if cursor.key in (".", "["):
            self.wrap(start, Placeholder.SLICE)
            while cursor.key in (".", "["):
                if cursor.take("."):
                    cursor.name()
                else:
                    self.bounds(cursor.group("["))
            self.close()

    def _merge(self, cursor: NodeCursor) -> None:
        self._copy(cursor, "INTO")
        self._target(cursor)
        self._copy(cursor, "USING")
        self.joined(lambda: self.from_list(cursor))
        self._copy(cursor, "ON")
        self.condition(cursor)
        while cursor.take("WHEN"):
            self._when(cursor)

    def _when(self, cursor: NodeCursor) -> None:
        self.words("WHEN")
        if cursor.take("NOT"):
            self.words("NOT")
        self._copy(cursor, "MATCHED")
        if cursor.take("BY"):
            self.words("BY", cursor.next().key)
        if cursor.take("AND"):
            self.words("AND")
            self.condition(cursor)
        self._copy(cursor, "THEN")
        self._merge_action(cursor)

    def _merge_action(self, cursor: NodeCursor) -> None:
        if cursor.take("UPDATE"):
            self.words("UPDATE")
            self._assignments(cursor)
        elif cursor.take("DO", "NOTHING"):
            self.words("DO", "NOTHING")
        elif cursor.take("DELETE"):
            self.words("DELETE")
        else:
            self._copy(cursor, "INSERT")
            self._inserted_columns(cursor)
            is_empty = cursor.take("DEFAULT")
            self._copy(cursor, "VALUES")
            if is_empty:
                self.open()
                self.close()
            else:
                self.listed(None, cursor.group(), self.cell)

    def _returning(self, cursor: NodeCursor) -> None:
        """The first item written is the two names by which RETURNING knows the old row and the new one."""
        names = {"OLD": "old", "NEW": "new"}
        if cursor.take("WITH"):
            for option in cursor.group().split():
                row = option.next().key
                option.expect("AS")
                names[row] = option.name()
        self.words("RETURNING")
        self.tokens += (name_token(names.values()), COMMA)
        self.each(cursor, self.target)


def _ends_inserted_query(cursor: NodeCursor, before: list[Node]) -> bool:
    if before and before[-1].key in ("AS", "."):
        return False
    return cursor.key == "RETURNING" or (
        cursor.key == "ON" and cursor.peek() == "CONFLICT" and cursor.peek(2) in ("(", "ON", "DO")
    )
