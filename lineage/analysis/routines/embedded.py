"""The SQL inside a body: its expressions, its statements, and the statements that it spells as text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from lineage.analysis.constants import ANY, Constants
from lineage.analysis.deadline import is_past_deadline
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.findings import Findings
from lineage.analysis.observing.operands import resolver_for
from lineage.analysis.repair.keywords import words
from lineage.analysis.repair.placeholders import RepairNotes
from lineage.analysis.resolve.calls import Output
from lineage.analysis.resolve.scope import Cte, Scope
from lineage.analysis.resolve.writes import StatementResolver
from lineage.analysis.routines.created import CreatedRelations
from lineage.analysis.routines.dynamic import spelled
from lineage.analysis.routines.syntax import Query, Sql
from lineage.analysis.routines.variables import NO_TABLES, Held, Namespace, Slot, State, Tables, VisibleVariables
from lineage.analysis.statements import StatementAnalyzer
from lineage.analysis.tokens import NodeCursor, SqlText
from lineage.analysis.values import UNKNOWN, Field, Value, either, inputs_of, unknown_columns
from lineage.model.catalog import TEMP_SCHEMA, BaseColumn
from lineage.session.settings import settings_changed_by
from lineage.sqltext import Set, parse_search_path, statements, without_literals

MAX_STEPS = 120_000  # for all the routines of one statement
_STEPS_A_STATEMENT = 20
_WITHOUT_LINEAGE = words("DISCARD LISTEN NOTIFY UNLISTEN")
_NAMES_SOMETHING_UNKNOWN = ("unknown_table", "unknown_column")


class OverBudget(Exception):
    """It ends the routine, where `Opaque` only ends one of its statements."""


def check_budget(findings: Findings) -> None:
    if findings.inferred.steps > MAX_STEPS or is_past_deadline():
        raise OverBudget


@dataclass(slots=True)
class Activation:
    """One run of one body."""

    name: str  # as a gap names it
    gap_code: str
    environment: Environment
    findings: Findings  # It gathers the effects of the body's statements.
    created: CreatedRelations
    is_certain: bool = True  # No branch or loop of a caller stands around it.
    owns_settings: bool = True  # A SET in it bears on no routine that goes on afterwards.
    transitions: Mapping[str, Sequence[Field]] = field(default_factory=dict)


class Rows(NamedTuple):
    fields: list[Field]
    tables: Tables = NO_TABLES
    constants: Constants = ANY  # of the only column of `SELECT expression`


class EmbeddedSql:
    def __init__(self, activation: Activation) -> None:
        self.activation = activation
        self.namespace = Namespace(None)
        self.state = State()
        self.prefers_variables = False
        self.branches = 0  # how many branches and loops stand around this point, or have left before it

    @property
    def is_certain(self) -> bool:
        return self.activation.is_certain and not self.branches

    def gap(self, detail: str, code: str | None = None) -> None:
        self.activation.findings.gap(code or self.activation.gap_code, f"in {self.activation.name}, {detail}")

    def spend(self, steps: int) -> None:
        self.activation.findings.inferred.steps += steps
        check_budget(self.activation.findings)

    @contextmanager
    def following(self, sql: Sql | None = None) -> Iterator[Findings]:
        """Findings for one expression or statement. If it cannot be followed, that is a gap and the body goes on."""
        self.spend(_STEPS_A_STATEMENT + (sql.nodes[-1].last - sql.nodes[0].index if sql else 0))
        inner = self.activation.findings.nested()
        inner.behind |= self.state.control
        is_literal = sql is not None and sql.source.is_literal
        try:
            yield inner
        except Opaque as error:
            inner.gap("dynamic_sql" if is_literal else self.activation.gap_code, error.detail)
        for code, detail in inner.gaps:
            self.gap("the text of some dynamic SQL could not all be followed" if is_literal else detail, code)
        if not (is_literal and _names_something_unknown(inner)):
            inner.gaps.clear()
            self.activation.findings.finish(inner)

    def scope(self, variables: VisibleVariables | None = None) -> Scope:
        tables = {name: Cte(lambda _: None, list(fields), True) for name, fields in self.activation.transitions.items()}
        visible = variables or VisibleVariables(self.namespace, self.state, self.prefers_variables)
        return Scope([], None, ctes=tables, variables=visible)

    def resolver(self, source: SqlText, findings: Findings) -> StatementResolver:
        return resolver_for(self.activation.environment, RepairNotes(source), findings)

    def evaluate(self, sql: Sql, *, reading: bool = True) -> Held:
        value, constants, scope = UNKNOWN, ANY, self.scope()
        with self.following(sql) as findings:
            resolver = self.resolver(sql.source, findings)
            resolver.in_view = not reading
            value = resolver.expression(sql.nodes, sql.source, scope)
            constants = resolver.constants(sql.nodes, scope)
            if len(sql.nodes) > 1:  # To name a variable computes nothing.
                _note_risks(findings, [value])
        return Held(value, constants, frozenset(findings.tables_read()))

    def decide(self, condition: Sql) -> bool | None:
        """Whether a condition holds; None where that depends on data, whose columns then filter."""
        scope = self.scope()
        with self.following(condition) as findings:
            resolver = self.resolver(condition.source, findings)
            truths = set(resolver.constants(condition.nodes, scope))
            if truths == {True} or truths <= {False, None}:
                return truths == {True}
            if columns := resolver.expression(condition.nodes, condition.source, scope).inputs:
                findings.use("filter", columns)
                findings.filters[condition.span] = columns
        self.state.control |= findings.tables_read()
        return None

    def controlled_by(self, held: Held) -> None:
        """A value decides what follows, as the bounds of a loop do."""
        with self.following() as findings:
            findings.use("filter", held.value.inputs)
        self.state.control |= held.tables

    def rows(self, query: Query) -> Rows:
        if isinstance(query, Sql):
            return self._statement(query, self.scope())
        text = self.evaluate(query.text)
        return self.spelled_rows(text, [self.evaluate(each) for each in query.arguments])

    def spelled_rows(self, text: Held, arguments: Sequence[Held]) -> Rows:
        """Follow each text that an EXECUTE may be given. It sees no variable, but only its own arguments."""
        found, texts = [], [each for each in text.constants if each is not None]
        control, self.state.control = self.state.control, self.state.control | text.tables
        self.branches += len(texts) > 1
        for each in map(spelled, texts):
            if each is None:
                self.controlled_by(text)
                self.gap("the text of some dynamic SQL is built from data", "dynamic_sql")
                found.append(Rows([unknown_columns()], text.tables))
                continue
            named = {f"${at}": held for at, held in enumerate(arguments, 1)}
            scope = self.scope(_parameters(named | {name: Held(value) for name, value in each.holes.items()}))
            found += [self._statement(sql, scope) for sql in each.statements][-1:]
        self.branches -= len(texts) > 1
        self.state.control = control
        return Rows(_united([each.fields for each in found]), NO_TABLES.union(*(each.tables for each in found)))

    def _statement(self, sql: Sql, scope: Scope) -> Rows:
        fields, constants, verb = [unknown_columns()], ANY, sql.nodes[0].key
        if verb in _WITHOUT_LINEAGE:
            return Rows([])
        if verb in ("SET", "RESET"):
            return self._set(sql)
        if verb in ("ALTER", "CREATE", "DROP") and (seen := self.activation.environment.observations):
            seen.ddl[sql.source.text(sql.nodes)] = None
        with self.following(sql) as findings:
            fields = self._analyze(_without_stored_literals(sql), scope, findings)
            if verb == "SELECT" and len(fields) == 1:
                constants = self.resolver(sql.source, findings).constants(sql.nodes[1:], scope)
        if sql.source.is_literal and _names_something_unknown(findings):
            return Rows([unknown_columns()])
        return Rows(fields, frozenset(findings.tables_read()), constants)

    def _analyze(self, sql: Sql, scope: Scope, findings: Findings) -> list[Field]:
        environment, created = self.activation.environment, self.activation.created
        analyzer = StatementAnalyzer(environment, findings, scope)
        statement = analyzer.statement(sql.cursor())
        analyzer.event_triggers(sql.cursor())
        if sql.source.is_literal and _names_something_unknown(findings):
            return []
        _note_risks(findings, [each.value for each in statement.outputs])
        created.fill(findings, environment, certain=self.is_certain)
        for change in statement.changes:
            created.apply(change, findings, environment, certain=self.is_certain)
        return statement.outputs

    def procedure(self, sql: Sql) -> tuple[list[Output] | None, Tables]:
        outputs = None
        with self.following(sql) as findings:
            analyzer = StatementAnalyzer(self.activation.environment, findings, self.scope())
            outputs = analyzer.procedure(NodeCursor(sql.nodes[1:], sql.source))
        return outputs, frozenset(findings.tables_read())

    def _set(self, sql: Sql) -> Rows:
        """Of all the settings, the search path and the role bear on lineage."""
        keys, activation = [node.key for node in sql.nodes[1:3]], self.activation
        command = statements(sql.source.text(sql.nodes), "postgres")[0].command
        activation.findings.inferred.settings.update(dict.fromkeys(settings_changed_by(command)))
        if {"SEARCH_PATH", "SCHEMA", "ROLE", "AUTHORIZATION", "ALL"}.isdisjoint(keys) or "CONSTRAINTS" in keys:
            return Rows([])
        is_known = sql.source.has_literals or all(node.key != "'" for node in sql.nodes)
        match command if is_known and activation.owns_settings and not self.branches else None:
            case Set("search_path", str(value)):
                path = tuple(schema for schema in parse_search_path(value) if self._is_schema(schema))
                activation.environment = replace(activation.environment, search_path=path)
            case Set("role", str(value)) if value != "none":
                activation.environment = replace(activation.environment, role=value)
            case _:
                self.gap("the search path or the role is changed in a way that is not followed")
        return Rows([])

    def _is_schema(self, name: str) -> bool:
        """The server ignores any other name on the path, and it is a literal, which a gap must not repeat."""
        environment = self.activation.environment
        is_known = environment.definitions and environment.definitions.has_schema(environment.database or "", name)
        return bool(is_known) or name in (TEMP_SCHEMA, "pg_catalog")


def _names_something_unknown(findings: Findings) -> bool:
    """Such a name is only a piece of a literal, which may not be shown."""
    return any(code in _NAMES_SOMETHING_UNKNOWN for code, _ in findings.gaps)


def _note_risks(findings: Findings, values: list[Value]) -> None:
    """Whatever is computed or written may raise an error, and so decide whether a handler runs."""
    risky = [each for each in values if each.kind != "direct"]
    for write in findings.writes:
        risky += write.columns.values()
        findings.effects.stored |= dict.fromkeys(inputs_of(write.columns.values()))
        if write.relation and write.operation in ("insert", "merge"):
            keys = (column for key in write.relation.logic.unique_keys for column in key)
            findings.effects.risks |= dict.fromkeys(
                BaseColumn(write.table, column) for column in keys if write.table.schema != TEMP_SCHEMA
            )
    findings.effects.risks |= dict.fromkeys(inputs_of(risky))


def _without_stored_literals(sql: Sql) -> Sql:
    """The text of a view or a default becomes part of the catalog, which is saved."""
    keys = [node.key for node in sql.nodes]
    if keys[0] not in ("CREATE", "ALTER") or ("TABLE" in keys[:4] and "AS" in keys and keys[0] == "CREATE"):
        return sql
    text = without_literals(sql.source.text(sql.nodes), "postgres")
    source = SqlText(text, "postgres", is_literal=sql.source.is_literal)
    return Sql(source.cursor().nodes, source)


def _parameters(values: Mapping[str, Held]) -> VisibleVariables:
    slots = {name: Slot(held.value.type) for name, held in values.items()}
    return VisibleVariables(Namespace(None, None, slots), State({slots[name]: held for name, held in values.items()}))


def _united(results: list[list[Field]]) -> list[Field]:
    """The columns of several texts, by position."""
    if len(results) == 1:
        return results[0]
    if any(field.lookup for fields in results for field in fields):
        return [unknown_columns()]
    widest = max(results, key=len, default=[])
    columns = [either([fields[at].value for fields in results if at < len(fields)]) for at in range(len(widest))]
    is_named_alike = all(field.name == widest[at].name for fields in results for at, field in enumerate(fields))
    return [Field(field.name if is_named_alike else None, value) for field, value in zip(widest, columns, strict=True)]
