"""SELECT, VALUES, set operations and WITH."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from itertools import chain, repeat

from sqlglot import exp

from lineage.analysis.errors import Opaque
from lineage.analysis.repair.placeholders import Placeholder, parts_of, placeholder_of, span_of
from lineage.analysis.resolve.expressions import unwrap
from lineage.analysis.resolve.names import engine_name, readable_name
from lineage.analysis.resolve.reshaping import ReshapingResolver, grouping_keys
from lineage.analysis.resolve.scope import Cte, FromItem, Scope
from lineage.analysis.values import (
    UNKNOWN,
    Field,
    TextSpan,
    Value,
    computed,
    either,
    inputs_of,
    known_prefix,
    unknown_columns,
)
from lineage.sqltext.literals import spelling

WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
_STEPS_A_QUERY = 50


class QueryResolver(ReshapingResolver):
    @abstractmethod
    def write(self, node: exp.Expr, outer: Scope) -> list[Field]: ...

    def query(self, node: exp.Expr, outer: Scope, *, in_exists: bool = False) -> list[Field]:
        """The outputs of a query, or what a write returns."""
        self.findings.spend(_STEPS_A_QUERY)
        wrappers = []  # in `(SELECT ...) ORDER BY x`, the ORDER BY belongs to the SELECT
        while True:
            outer = self._with(node, outer)
            wrappers.append(node)
            if type(node) not in (exp.Subquery, exp.Paren):
                break
            node = node.this
        if isinstance(node, WRITES):
            return self.write(node, outer)
        fields, scope = self._body(node, outer, in_exists=in_exists)
        for wrapper in wrappers:
            if order := wrapper.args.get("order"):
                self._sort([key.this for key in order.expressions], fields, scope)
            if limit := wrapper.args.get("limit"):
                self.decide_rows([self.value(limit.expression, outer)], outer)
        return fields

    def _body(self, node: exp.Expr, outer: Scope, *, in_exists: bool) -> tuple[list[Field], Scope]:
        """The outputs, and the scope of the ORDER BY."""
        if isinstance(node, exp.SetOperation):
            fields = self._set_operation(node, outer)
        elif type(node) is not exp.Select:
            raise Opaque("unsupported_syntax", f"a query of the kind {node.key}")
        elif (placeholder := placeholder_of(next(iter(node.expressions), None))) == Placeholder.VALUES:
            fields = self._values(node.expressions[0].expressions, outer)
        else:
            return self._select(node, outer, in_exists=in_exists, joined=placeholder == Placeholder.JOINED)
        return fields, Scope([FromItem(None, fields)], outer)

    def _select(self, node: exp.Expr, outer: Scope, *, in_exists: bool, joined: bool) -> tuple[list[Field], Scope]:
        args = node.args
        scope = Scope(self.from_clause(node, outer, []), outer)
        if joined:
            return self.star([], scope, reading=False), scope
        for window in args.get("windows") or []:
            scope.windows[parts_of(window.this)[0]] = self.window(window, scope)
        fields = self.targets(node.expressions, scope, reading_stars=not in_exists or len(node.expressions) > 1)
        self.filter(args.get("where"), scope, may_join=True)
        if group := args.get("group"):
            self._group(group.expressions, node.expressions, fields, scope)
        self.filter(args.get("having"), scope)
        if (distinct := args.get("distinct")) and not distinct.args.get("on"):
            self.decide_rows([each.value for each in fields], scope, "group")
        elif distinct:
            self._sort(distinct.args["on"].expressions, fields, scope)
        return fields, scope

    def targets(self, nodes: Sequence[exp.Expr], scope: Scope, *, reading_stars: bool = True) -> list[Field]:
        fields = []
        for node in nodes:
            alias = node.args.get("alias") if type(node) is exp.Alias else None
            expression = node.this if alias else node
            names = [name for name in parts_of(alias) if name] if alias else []
            starred = self.starred(expression, scope, reading=reading_stars)
            if starred is not None:
                fields += self.renamed(starred, names) if self.trino else starred
            elif alias:
                fields.append(self._target(expression, alias, names, scope))
        return fields

    def labelled(self, expression: exp.Expr, alias: exp.Expr, scope: Scope) -> Value:
        """An expression's value, with its text unless it only passes a column on."""
        value = self.value(expression, scope)
        if type(unwrap(expression)) is exp.Column and (value.text or value.kind == "direct"):
            return value
        return value._replace(text=TextSpan(self.notes.source, *span_of(alias)))

    def _target(self, expression: exp.Expr, alias: exp.Expr, names: list[str], scope: Scope) -> Field:
        value = self.labelled(expression, alias, scope)
        if names:
            return Field(names[0], value, self._spelling(span_of(alias).last) if self.trino else None)
        name, label = engine_name(self, expression), readable_name(self, expression, value)
        return Field(name, value, None if label == name else label)

    def _spelling(self, last: int) -> str:
        """Trino folds the alias after this token, but describes the result with it as it was written."""
        following = self.notes.source.tokens[last + 1 : last + 3]
        return spelling(following[-1] if following[0].key == "as" else following[0])

    def _group(self, keys: Sequence[exp.Expr], targets: Sequence[exp.Expr], fields: list[Field], scope: Scope) -> None:
        for node in grouping_keys(keys):
            name = _bare_name(node)
            if self.trino and name == "auto" and not scope.matches(name):  # Older versions let a column have the name.
                plain = self.targets([each for each in targets if not self._aggregates(each)], scope)
                self.findings.use("group", inputs_of(each.value for each in plain))
                continue
            # In `SELECT b AS a FROM t GROUP BY a`, PostgreSQL takes t.a if there is one. Trino never sees the alias.
            is_input = name is not None and (self.trino or bool(scope.matches(name)))
            value = None if is_input else self._output(node, fields)
            self.findings.use("group", self.compared(value or self.value(node, scope)).inputs)

    def _aggregates(self, target: exp.Expr) -> bool:
        """Whether it calls an aggregate of its own query."""
        nodes = target.walk(prune=lambda each: isinstance(each, exp.Query))
        calls = (each for each in nodes if type(each) is exp.Anonymous and not placeholder_of(each))
        return any(parts_of(each)[-1] in self.builtins.aggregates for each in calls)

    def _sort(self, nodes: Sequence[exp.Expr], fields: list[Field], scope: Scope) -> None:
        if self.trino:
            outputs = {each.name: each for each in fields if not each.lookup}
            scope = Scope([FromItem(None, list(outputs.values()))], scope)
        for node in map(unwrap, nodes):
            self.findings.use("sort", self.compared(self._output(node, fields) or self.value(node, scope)).inputs)

    def _output(self, node: exp.Expr, fields: list[Field]) -> Value | None:
        """The output that a key names by its position or by its name."""
        if type(node) is exp.Literal and node.this.isdigit():
            known = known_prefix(fields[: int(node.this[:6])])
            if len(node.this) < 6 and 0 < int(node.this) <= len(known):
                return known[int(node.this) - 1].value
            return self.unknown("unknown_column", "a key's position is not that of a known output")
        name = _bare_name(node)
        self.findings.spend(len(fields) // 8)
        return next((each.value for each in fields if each.name == name), None) if name else None

    def _values(self, rows: list[exp.Expr], outer: Scope) -> list[Field]:
        columns = self._combined([self._row(row, Scope([], outer)) for row in rows])
        if self.trino:  # Only `ROW(a AS name)` names a column.
            aliases = (parts_of(each.args["alias"])[0] for each in rows[0].expressions)
            return [
                Field(name or None, each.value) for each, name in zip(columns, chain(aliases, repeat("")), strict=False)
            ]
        return [each if each.lookup else each.renamed(f"column{at}") for at, each in enumerate(columns, 1)]

    def _row(self, row: exp.Expr, scope: Scope) -> list[Field]:
        fields = self.targets(row.expressions, scope)
        is_row = placeholder_of(row) == Placeholder.SPREAD and self.environment.fields_of(fields[0].value.type)
        return self.expand(fields[0].value) if is_row else fields

    def _set_operation(self, root: exp.Expr, outer: Scope) -> list[Field]:
        branches: list[list[Field]] = []
        pending, compares_rows = [root.expression, root.this], bool(root.args.get("distinct"))
        while pending:
            node = pending.pop()
            if isinstance(node, exp.SetOperation):
                pending += (node.expression, node.this)
                compares_rows |= bool(node.args.get("distinct"))
            elif placeholder_of(call := next(iter(node.expressions), None)) == Placeholder.CORRESPONDING and call:
                query, *names = call.expressions
                sides = self._combined(branches), self.query(query, outer)
                branches = self._corresponding(sides, [parts_of(name)[0] for name in names])
            else:
                branches.append(self.query(node, outer))
        fields = self._combined(branches)
        if compares_rows:
            self.decide_rows([each.value for each in fields], outer, "group")
        return fields

    def _corresponding(self, sides: tuple[list[Field], list[Field]], names: list[str]) -> list[list[Field]]:
        """Both sides, cut to the columns that are named, or else to those that both have, in the left one's order."""
        left, right = (FromItem(None, fields) for fields in sides)
        if not names and (left.lookups() or right.lookups()):
            self.findings.gap("unknown_columns", "the columns that correspond are not all known")
            return [[unknown_columns()]]
        names = names or [each.name for each in left.fields if each.name and right.named(each.name)]
        return [[Field(name, self.column([name], Scope([side], None))) for name in names] for side in (left, right)]

    def _combined(self, branches: list[list[Field]]) -> list[Field]:
        """Columns by position, under the names of the first branch."""
        known = [known_prefix(fields) for fields in branches]
        first = known[0]
        if any(len(fields) != len(first) for fields in (*known, *branches)):
            self.findings.gap("unknown_columns", "the branches of a set operation or VALUES could not be lined up")
        fields = [
            Field(each.name, either([b[at].value if at < len(b) else UNKNOWN for b in known]), each.label)
            for at, each in enumerate(first)
        ]
        return fields if len(first) == len(branches[0]) else [*fields, unknown_columns()]

    def _with(self, node: exp.Expr, outer: Scope) -> Scope:
        clause = node.args.get("with_")
        if clause is None:
            return outer
        scope = Scope([], outer)
        recursive = bool(clause.args.get("recursive"))
        named = [
            (parts_of(each.args["alias"])[0], Cte(partial(self._cte, each, scope, recursive=recursive)))
            for each in clause.expressions
        ]
        if recursive:
            scope.ctes.update(named)
        for name, cte in named:
            self.cte_fields(cte, name)
            scope.ctes[name] = cte
        return scope

    def _cte(self, node: exp.Expr, scope: Scope, cte: Cte, *, recursive: bool) -> None:
        body, alias = node.this, node.args["alias"]
        if not (recursive and type(body) is exp.Union):
            cte.fields = self._cte_columns(self.query(body, scope), alias)
            return
        cte.fields = self._cte_columns(self.query(body.this, self._with(body, scope)), alias)
        # In `SELECT a, b FROM t UNION SELECT b, a FROM cte`, each round may bring a column a further input.
        while True:
            earlier, references = cte.fields, cte.references
            cte.fields = self._cte_columns(self.query(body, scope), alias)
            if references == cte.references or _sizes(cte.fields) == _sizes(earlier):
                break
        cte.fields = [each._replace(starred=True) for each in cte.fields]

    def _cte_columns(self, fields: list[Field], alias: exp.Expr) -> list[Field]:
        """SEARCH and CYCLE add columns, which a star in the CTE's own text leaves out."""
        fields = self.renamed(fields, [parts_of(column)[0] for column in alias.args.get("columns") or []])
        own = Scope([FromItem(None, fields)], None)
        return fields + [
            Field(name, computed("ROW", [self.column([key], own) for key in keys]), starred=False)
            for name, keys in self.notes.added_columns.get(span_of(alias.this).first, [])
        ]


def _bare_name(node: exp.Expr) -> str | None:
    parts = parts_of(node) if type(node) is exp.Column else []
    return parts[0] if len(parts) == 1 else None


def _sizes(fields: list[Field]) -> list[tuple[int, ...]]:
    return [(len(each.value.inputs), len(each.value.used_only), len(each.value.parts)) for each in fields]
