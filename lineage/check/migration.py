"""Runs the statements of a migration, in one session, against the catalog's copy."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import pairwise

from lineage import sqltext
from lineage.analysis import analyze_statement
from lineage.analysis.environment import Environment
from lineage.analysis.errors import Opaque
from lineage.analysis.observing.observe import observe
from lineage.analysis.routines.runner import Runner
from lineage.analysis.tokens import NodeCursor, SqlText
from lineage.check.ddl import DdlReader
from lineage.check.step import Misfit, Progress, Step
from lineage.check.values import UNCHECKED, Job
from lineage.model.analysis import Analysis
from lineage.model.catalog import Define
from lineage.session.settings import SessionSettings
from lineage.sqlfiles import Place, ScriptError, ScriptStatement, only_if_known, read_script

_DDL = ("ALTER", "CREATE", "DROP")
_NAME_NOTHING = ("unknown_table", "unknown_column")
# These may hold the words of another statement.
_HOLD_STATEMENTS = {"DENY", "EXPLAIN", "EXTENSION", "FUNCTION", "GRANT", "PROCEDURE", "PUBLICATION", "REVOKE", "SCHEMA"}


class Migration:
    def __init__(self, job: Job, progress: Progress) -> None:
        self._job = job
        self._progress = progress
        self._dialect = job.upstream.dialect
        self._database, self._default_path = job.database, job.search_path
        self._settings = SessionSettings({})

    def run(self, at_line: Callable[[int], None]) -> None:
        """Raises ScriptError."""
        script = list(only_if_known(read_script(self._job.sql, self._dialect, skip_down=True)))
        if not script:
            raise ScriptError(Place("", 1), "there is no SQL statement")
        for statement in _kept(script, self._commands):
            at_line(statement.place.line)
            step = Step(self._progress, statement.place.line)
            try:
                self._run(statement, step)
            except Opaque as error:
                raise ScriptError(statement.place, f"this cannot be understood: {error.detail}") from None
            except Misfit as error:
                raise ScriptError(statement.place, f"this would fail: {error}") from None

    def _commands(self, statement: ScriptStatement) -> list[sqltext.Command | None]:
        return [each.command for each in sqltext.classify(statement.sql, self._dialect)]

    def _run(self, statement: ScriptStatement, step: Step) -> None:
        if statement.database not in (None, self._database):
            raise Opaque("", f"it is for the database {statement.database}, and a check is of one database")
        if any(UNCHECKED in comment for comment in statement.comments):
            step.blind_spot("unchecked", "the statement is marked as unchecked")
            step.progress.is_whole = False
        elif statement.is_shell_escape:
            step.blind_spot("shell_escape", "what this program does is not known, and it was not run")
        else:
            for each in sqltext.statements(statement.sql, self._dialect):
                self._run_sql(each.sql, each.command, step)

    def _run_sql(self, sql: str, command: sqltext.Command | None, step: Step) -> None:
        cursor = SqlText(sql, self._dialect).cursor()
        _refuse_run_on(cursor)
        self._settings.follow(command, {}, rows=1)
        if isinstance(command, sqltext.Use):
            self._database, self._default_path = command.catalog or self._database, (command.schema,)
        elif isinstance(command, sqltext.ExecuteImmediate):
            self._run_sql(command.statement.sql, command.statement.command, step)
        elif cursor.key in _DDL:
            for each in _one_action_each(cursor):
                self._run_ddl(each, step)
        elif cursor.key in ("DENY", "REVOKE"):
            step.blind_spot("privileges", "who needs the privileges that this takes away is not checked")
        elif cursor.key in ("CALL", "IMPORT") and (self._dialect == "trino" or cursor.key == "IMPORT"):
            step.blind_spot("unchecked_ddl", f"what this {cursor.key} does is not known")
        elif command is None or isinstance(command, sqltext.SetConfig):
            self._run_other(sql, cursor.key, step)

    @property
    def _path(self) -> tuple[str, ...]:
        return tuple(schema for schema in self._settings.search_path(self._default_path) if schema != "$user")

    def _analyze(self, sql: str) -> Analysis:
        catalog, path = self._progress.catalog, self._path
        analysis = analyze_statement(
            sql, self._dialect, catalog, database=self._database, search_path=path, dataset=str, has_literals=True
        )
        if analysis.lineage.coverage == "opaque" and not sql.lstrip()[:4].upper().startswith(("DO", "CALL")):
            raise Opaque(analysis.lineage.gaps[0].code, analysis.lineage.gaps[0].detail)
        return analysis

    def _require_names(self, analysis: Analysis, step: Step) -> None:
        """Those within a routine do not count, since a branch may never come to them."""
        for gap in analysis.lineage.gaps:
            if gap.code in _NAME_NOTHING and not gap.detail.startswith("in "):
                step.missing(gap.detail)

    def _run_ddl(self, sql: str, step: Step) -> None:
        analysis, path = self._analyze(sql), self._path
        self._require_names(analysis, step)
        environment = Environment(self._dialect, step.catalog, self._database, path, bodies=Runner(path))
        DdlReader(environment, step, analysis.changes, SqlText(sql, self._dialect).cursor()).apply()

    def _run_other(self, sql: str, verb: str, step: Step) -> None:
        analysis = self._analyze(sql)
        self._require_names(analysis, step)
        lineage = analysis.lineage
        if lineage.target and lineage.target.operation == "create_table_as":  # SELECT INTO
            step.apply([each for each in analysis.changes if isinstance(each, Define)], cascade=False)
        elif verb in ("DO", "CALL") or (lineage.routines and analysis.changes):
            self._run_embedded(sql, step)
        for gap in lineage.gaps:
            if verb in ("DO", "CALL") and gap.code in ("dynamic_sql", "procedure", "syntax_error", "too_complex"):
                raise Opaque(gap.code, f"{gap.detail}. To pass over it, put `-- {UNCHECKED}` on the line before")
            if gap.code in ("dynamic_sql", "user_function") and lineage.target is None:
                step.blind_spot(gap.code, gap.detail)

    def _run_embedded(self, sql: str, step: Step) -> None:
        """DDL in a branch is taken to run if it fits the catalog, which is what `IF NOT EXISTS (...) THEN` tests."""
        seen = observe(
            SqlText(sql, self._dialect, has_literals=True), self._dialect, step.catalog, self._database, self._path
        )
        for ddl in (each for text in seen.ddl for each in _one_action_each(SqlText(text, self._dialect).cursor())):
            with suppress(Misfit):
                self._run_ddl(ddl, step)


def _one_action_each(cursor: NodeCursor) -> list[str]:
    """Taken as a whole, `ALTER TABLE t DROP a, ADD a text` would not show that the old column goes."""
    source = cursor.source
    if source.dialect == "trino" or not (cursor.take("ALTER", "TABLE") and cursor.has(",")) or cursor.key == "ALL":
        return [source.sql]
    cursor.take("IF", "EXISTS")
    cursor.take("ONLY")
    cursor.qualified_name()
    cursor.take("*")
    head = source.text(cursor.nodes[: cursor.at])
    drops_first = sorted(cursor.split(), key=lambda action: action.key != "DROP")  # as PostgreSQL does them
    return [f"{head} {source.text(action.nodes)}" for action in drops_first]


def _refuse_run_on(cursor: NodeCursor) -> None:
    """After a missing semicolon, the next statement would be passed over as options of this one."""
    keys = [node.key for node in cursor.nodes]
    if _HOLD_STATEMENTS.isdisjoint(keys[:4]):
        for at, (verb, kind) in enumerate(pairwise(keys[:-1])):
            is_named = cursor.nodes[at + 2].name and keys[at + 2] not in ("CASCADE", "DROP", "SET", "TYPE")
            if at and verb in _DDL and kind in ("FUNCTION", "INDEX", "MATERIALIZED", "TABLE", "VIEW") and is_named:
                raise Opaque("syntax_error", f"a semicolon is missing before {verb} {kind}")


def _kept(
    script: Iterable[ScriptStatement], commands: Callable[[ScriptStatement], list[sqltext.Command | None]]
) -> Iterator[ScriptStatement]:
    """Without the statements that the script itself rolls back."""
    kept: list[ScriptStatement] = []
    marks: dict[str | None, int] = {}  # by savepoint; None for the transaction
    for statement in script:
        kept.append(statement)
        match commands(statement):
            case [sqltext.Begin()]:
                marks.setdefault(None, len(kept))
            case [sqltext.Savepoint(name)]:
                marks[name] = len(kept)
            case [sqltext.RollbackTo(name)]:
                del kept[marks.get(name, len(kept)) :]
            case [sqltext.Rollback()]:
                del kept[marks.pop(None, len(kept)) :]
            case [sqltext.Commit()]:
                marks.clear()
    return iter(kept)
