"""The statements of Trino's SQL routines. They hold no query, so all that they do is to compute a value."""

from __future__ import annotations

from collections.abc import Container

from lineage.analysis.routines import syntax
from lineage.analysis.routines.syntax import Branch, If, Jump, Sql, Statement
from lineage.analysis.tokens import NodeCursor
from lineage.analysis.types import read_type


def statement(cursor: NodeCursor) -> Statement:
    label = cursor.name() if cursor.peek() == ":" else None
    cursor.take(":")
    match word := cursor.next().key:
        case "RETURN":
            return syntax.Return(_expression(cursor, ";"))
        case "SET":
            target = syntax.Target([cursor.name()])
            cursor.expect("=")
            return syntax.Assign(target, _expression(cursor, ";"))
        case "ITERATE" | "LEAVE":
            return Jump(cursor.name(), continues=word == "ITERATE")
        case "BEGIN":
            return _block(cursor)
        case "IF" | "CASE":
            return _branches(cursor, word)
        case "LOOP" | "WHILE" | "REPEAT":
            return _loop(cursor, word, label)
    raise cursor.unexpected()


def _expression(cursor: NodeCursor, *ends: str) -> Sql:
    """The THEN and END of a CASE expression end no statement."""
    start, open_cases = cursor.at, 0
    while cursor.key and (open_cases or cursor.key not in ends):
        open_cases += {"CASE": 1, "END": -1}.get(cursor.next().key, 0)
    return Sql.until(NodeCursor(cursor.nodes[start : cursor.at], cursor.source))


def _before(cursor: NodeCursor, word: str) -> Sql:
    found = _expression(cursor, word)
    cursor.expect(word)
    return found


def _statements(cursor: NodeCursor, ends: Container[str]) -> list[Statement]:
    found = []
    while cursor.key not in ends:
        found.append(statement(cursor))
        cursor.expect(";")
    return found


def _block(cursor: NodeCursor) -> syntax.Block:
    block = syntax.Block(None, [], [])
    while cursor.take("DECLARE"):
        names, data_type = cursor.names(), read_type(cursor)
        default = _expression(cursor, ";") if cursor.take("DEFAULT") else None
        block.declarations += [syntax.Declaration(name, data_type, default) for name in names]
        cursor.expect(";")
    block.body = _statements(cursor, ("END",))
    cursor.expect("END")
    return block


def _branches(cursor: NodeCursor, word: str) -> If:
    subject = _expression(cursor, "WHEN") if word == "CASE" and cursor.key != "WHEN" else None
    found = If([])
    while (word == "IF" and not found.branches) or cursor.take_any(("WHEN", "ELSEIF")):
        test = _before(cursor, "THEN")
        body = _statements(cursor, ("WHEN", "ELSEIF", "ELSE", "END"))
        found.branches.append(Branch(subject.among(test) if subject else test, body))
    if cursor.take("ELSE"):
        found.otherwise = _statements(cursor, ("END",))
    cursor.expect("END", word)
    return found


def _loop(cursor: NodeCursor, word: str, label: str | None) -> syntax.Loop:
    body: list[Statement] = [If([Branch(_before(cursor, "DO"), [])], [Jump(None)])] if word == "WHILE" else []
    body += _statements(cursor, ("END", "UNTIL"))
    if cursor.take("UNTIL"):
        body.append(If([Branch(_expression(cursor, "END"), [Jump(None)])]))
    cursor.expect("END", word)
    return syntax.Loop(label, None, body)
