"""PL/pgSQL's statements. As in the server's own parser, an expression is all the tokens up to the word that ends it."""

from __future__ import annotations

from collections.abc import Callable, Container

from lineage.analysis.errors import too_complex
from lineage.analysis.repair.keywords import QUERY_STARTS, WRITE_STARTS, words
from lineage.analysis.routines import syntax
from lineage.analysis.routines.declarations import ASSIGNMENTS, at_assignment, declarations, target, targets
from lineage.analysis.routines.syntax import Branch, If, Jump, Raise, Sql, Statement, Target
from lineage.analysis.tokens import STRING, NodeCursor

MAX_NESTING = 100

_LOOPS = words("LOOP WHILE FOR FOREACH")
_NOTICES = words("DEBUG INFO LOG NOTICE WARNING")
_DIRECTIONS = words("ABSOLUTE ALL BACKWARD FIRST FORWARD LAST NEXT PRIOR RELATIVE")
_GIVES_ROWS = QUERY_STARTS | WRITE_STARTS | {"(", "CALL", "EXPLAIN", "FETCH", "SHOW"}


class PlpgsqlParser:
    def __init__(self, cursor: NodeCursor, *, returns_set: bool) -> None:
        self._cursor = cursor
        self._returns_set = returns_set  # Elsewhere, `RETURN next` returns a variable.
        self._depth = 0
        self._readers: dict[str, Callable[[], list[Statement]]] = {
            "ASSERT": self._assert,
            "CASE": self._case,
            "CONTINUE": lambda: self._jump(continues=True),
            "EXECUTE": self._execute,
            "EXIT": lambda: self._jump(continues=False),
            "FETCH": self._fetch,
            "GET": self._diagnostics,
            "IF": self._if,
            "MOVE": self._fetch,
            "OPEN": self._open,
            "PERFORM": lambda: [syntax.Run(self._until(";").selected())],
            "RAISE": self._raise,
            "RETURN": self._return,
            **dict.fromkeys(("CLOSE", "COMMIT", "NULL", "ROLLBACK"), self._without_lineage),
        }

    def body(self) -> syntax.Body:
        cursor, prefers_variables = self._cursor, False
        while cursor.take("#"):
            prefers_variables |= cursor.key == "VARIABLE_CONFLICT" and cursor.peek() == "USE_VARIABLE"
            cursor.skip(2)
        block = self._block(self._label())
        cursor.finish()
        return syntax.Body([block], prefers_variables)

    def _until(self, *ends: str) -> Sql:
        return Sql.until(self._cursor, *ends)

    def _before(self, word: str) -> Sql:
        found = self._until(word, ";")
        self._cursor.expect(word)
        return found

    def _label(self) -> str | None:
        if not self._cursor.take("<<"):
            return None
        label = self._cursor.name()
        self._cursor.expect(">>")
        return label

    def _end(self, *keys: str) -> None:
        self._cursor.expect("END", *keys)
        if self._cursor.node.name is not None:  # the label again
            self._cursor.next()

    def _statements(self, ends: Container[str]) -> list[Statement]:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise too_complex(f"its statements are nested more than {MAX_NESTING} deep")
        found: list[Statement] = []
        while self._cursor.key not in ends or at_assignment(self._cursor):
            found += self._statement()
            self._cursor.expect(";")
        self._depth -= 1
        return found

    def _statement(self) -> list[Statement]:
        cursor = self._cursor
        if at_assignment(cursor):
            assigned = target(cursor)
            cursor.next()
            return [syntax.Assign(assigned, self._until(";"))]
        label = self._label()
        if cursor.key in ("DECLARE", "BEGIN"):
            return [self._block(label)]
        if cursor.key in _LOOPS:
            return [self._loop(label)]
        return self._readers[cursor.next().key]() if cursor.key in self._readers else [self._sql()]

    def _block(self, label: str | None) -> syntax.Block:
        cursor = self._cursor
        declared = declarations(cursor) if cursor.take("DECLARE") else []
        cursor.expect("BEGIN")
        block = syntax.Block(label, declared, self._statements(("END", "EXCEPTION")))
        if cursor.take("EXCEPTION"):
            while cursor.take("WHEN"):
                named = [node.name or "others" for node in self._before("THEN").nodes if node.key != "OR"]
                block.handlers.append(syntax.Handler(named, self._statements(("END", "WHEN"))))
        self._end()
        return block

    def _if(self) -> list[Statement]:
        found = If([])
        while not found.branches or self._cursor.take_any(("ELSIF", "ELSEIF")):
            found.branches.append(Branch(self._before("THEN"), self._statements(("ELSIF", "ELSEIF", "ELSE", "END"))))
        if self._cursor.take("ELSE"):
            found.otherwise = self._statements(("END",))
        self._cursor.expect("END", "IF")
        return [found]

    def _case(self) -> list[Statement]:
        cursor = self._cursor
        subject = None if cursor.key == "WHEN" else self._until("WHEN", ";")
        branches = []
        while cursor.take("WHEN"):
            test = self._before("THEN")
            branches.append(Branch(subject.among(test) if subject else test, self._statements(("WHEN", "ELSE", "END"))))
        otherwise: list[Statement] = self._statements(("END",)) if cursor.take("ELSE") else [Raise()]  # CASE_NOT_FOUND
        cursor.expect("END", "CASE")
        return [If(branches, otherwise)]

    def _loop(self, label: str | None) -> syntax.Loop:
        loop, word = syntax.Loop(label, None, []), self._cursor.next().key
        if word == "WHILE":
            loop.body.append(If([Branch(self._before("LOOP"), [])], [Jump(None)]))
        elif word != "LOOP":
            assigned = targets(self._cursor)
            loop.over = self._for(assigned) if word == "FOR" else self._foreach(assigned)
            self._cursor.expect("LOOP")
        loop.body += self._statements(("END",))
        self._end("LOOP")
        return loop

    def _for(self, assigned: list[Target]) -> syntax.Range | syntax.Rows | syntax.CursorRows:
        cursor, name = self._cursor, assigned[0].parts[-1]
        cursor.expect("IN")
        if cursor.take("EXECUTE"):
            return syntax.Rows(assigned, self._dynamic("LOOP"))
        head = self._until("LOOP", ";").cursor()
        if head.has(".."):
            head.take("REVERSE")
            bounds = [Sql.until(head, "..")]
            while head.take_any(("..", "BY")):
                bounds.append(Sql.until(head, "BY"))
            return syntax.Range(name, bounds)
        if head.key in _GIVES_ROWS:
            return syntax.Rows(assigned, Sql.until(head))
        opened = _bound_cursor(head)
        head.finish()
        return syntax.CursorRows(name, opened)

    def _foreach(self, assigned: list[Target]) -> syntax.Elements:
        if self._cursor.take("SLICE"):
            self._cursor.next()
        self._cursor.expect("IN", "ARRAY")
        return syntax.Elements(assigned, self._until("LOOP", ";"))

    def _jump(self, *, continues: bool) -> list[Statement]:
        jump = Jump(None if self._cursor.key in ("WHEN", ";") else self._cursor.name(), continues)
        return [If([Branch(self._until(";"), [jump])])] if self._cursor.take("WHEN") else [jump]

    def _return(self) -> list[Statement]:
        cursor = self._cursor
        if self._returns_set and cursor.take("QUERY"):
            return [syntax.ReturnQuery(self._query())]
        goes_on = self._returns_set and cursor.take("NEXT")
        return [syntax.Return(None if cursor.key == ";" else self._until(";"), goes_on)]

    def _query(self) -> syntax.Query:
        return self._dynamic(";") if self._cursor.take("EXECUTE") else self._until(";")

    def _dynamic(self, end: str) -> syntax.Dynamic:
        return syntax.Dynamic(self._until("USING", "INTO", end), self._using(end))

    def _using(self, end: str) -> list[Sql]:
        return [self._until(",", "INTO", end) for _ in self._cursor.commas()] if self._cursor.take("USING") else []

    def _execute(self) -> list[Statement]:
        dynamic = self._dynamic(";")
        into = self._into() if self._cursor.take("INTO") else []
        dynamic.arguments += self._using(";")  # INTO and USING may come in either order.
        return [syntax.Run(dynamic, into)]

    def _into(self) -> list[Target]:
        self._cursor.take("STRICT")
        return targets(self._cursor)

    def _sql(self) -> syntax.Run:
        """A statement for the server, less its INTO clause, which may stand almost anywhere in it."""
        cursor = self._cursor
        run = syntax.Run(sql := self._until("INTO", ";"))
        while cursor.key == "INTO":
            word = cursor.next()
            if sql.nodes[-1].key in ("INSERT", "MERGE", "AS", ".") or sql.nodes[0].key == "IMPORT":
                sql.nodes.append(word)
            else:
                run.into = self._into()
            sql.nodes += cursor.until(("INTO", ";"))
        return run

    def _raise(self) -> list[Statement]:
        cursor = self._cursor
        found = Raise(is_error=cursor.take_any(_NOTICES | {"EXCEPTION"}) not in _NOTICES)
        cursor.take("SQLSTATE")
        if cursor.key == STRING or cursor.key not in ("USING", ";"):  # the format, or the name of a condition
            cursor.next()
        while cursor.take(","):
            found.arguments.append(self._until(",", "USING", ";"))
        if cursor.take("USING"):
            for _ in cursor.commas():
                cursor.skip(2)
                found.arguments.append(self._until(",", ";"))
        return [found]

    def _assert(self) -> list[Statement]:
        condition = self._until(",", ";")
        return [If([Branch(condition, [])], [Raise([self._until(";")] if self._cursor.take(",") else [])])]

    def _diagnostics(self) -> list[Statement]:
        cursor = self._cursor
        cursor.take_any(("CURRENT", "STACKED"))
        cursor.expect("DIAGNOSTICS")
        found: list[Statement] = []
        for _ in cursor.commas():
            assigned = target(cursor)
            if not cursor.take_any(ASSIGNMENTS):
                raise cursor.unexpected()
            found.append(syntax.Diagnostic(assigned, cursor.name()))
        return found

    def _open(self) -> list[Statement]:
        cursor = self._cursor
        opened = _bound_cursor(cursor)
        cursor.take("NO")
        cursor.take("SCROLL")
        if cursor.take("FOR"):
            opened.query = self._query()
        return [opened]

    def _fetch(self) -> list[Statement]:
        head, count = self._until("INTO", ";").cursor(), None
        if head.has("FROM") or head.has("IN"):
            while head.take_any(_DIRECTIONS):
                pass
            count = None if head.key in ("FROM", "IN") else Sql.until(head, "FROM", "IN")
            head.next()
        fetch = syntax.Fetch(Target(head.qualified_name()), count, self._into() if self._cursor.take("INTO") else [])
        head.finish()
        return [fetch]

    def _without_lineage(self) -> list[Statement]:
        self._cursor.until((";",))
        return []


def _bound_cursor(cursor: NodeCursor) -> syntax.Open:
    opened = syntax.Open(Target(cursor.qualified_name()))
    for argument in cursor.group().split() if cursor.key == "(" else []:
        name = argument.name() if argument.peek() in (":=", "=>") else None
        argument.take_any((":=", "=>"))
        opened.arguments.append(syntax.CursorArgument(name, Sql.until(argument)))
    return opened
