"""The recorded statements' part in a check: which to bring to the checker, and who sent those that it finds."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

from msgspec import structs

from lineage.check.concern import Concern, words_of
from lineage.check.process import CheckerProcess, OutOfTime
from lineage.check.values import Finding, RecordedStatement, Verdict
from lineage.database import Database
from lineage.graph import gaps
from lineage.graph.requesters import requester_of
from lineage.model.check import BlindSpot, CheckItem, Senders
from lineage.model.execution import Json, Shape, StatementContext, timestamp
from lineage.model.lineage import Lineage
from lineage.model.long_sql import was_cut
from lineage.model.names import dotted, split_dotted
from lineage.model.upstream import Upstream
from lineage.sqltext import parse_search_path
from lineage.store import executions
from lineage.store.executions import StoredExecution
from lineage.store.traffic import FIRST_SHAPE, LiveShape, Traffic
from lineage_client.graph.ids import name_of, type_of

_PAGE = 500  # shapes in one read of the store
_MOST_CONTEXTS, _FEWEST_CONTEXTS = 100_000, 20  # that are read for all the items, and for each
_MOST_REASONS = 3
_MOST_SENDERS = 100  # of each kind
_LONGEST_SQL = 1000
_UTILITY = re.compile(r"(?i)\s*(analy[sz]e|cluster|desc|describe|explain|lock|reindex|show|vacuum)\b")


@dataclass(slots=True)
class _Flagged:
    """One text may have several shapes, as the catalog has changed under it."""

    last_run: StoredExecution
    findings: list[Finding]
    shapes: list[int] = field(default_factory=list)


class TrafficCheck:
    def __init__(
        self,
        store: Database,
        traffic: Traffic,
        upstream: Upstream,
        database: str | None,
        default_path: Callable[[str], tuple[str, ...]],
    ) -> None:
        """`default_path` gives the search path of a login's new session."""
        self.count = 0
        self.blind_spots: list[BlindSpot] = []
        self._store = store
        self._traffic = traffic
        self._upstream = upstream
        self._database = database
        self._default_path = default_path
        self._flagged: dict[Hashable, _Flagged] = {}
        self._users: defaultdict[str, list[int]] = defaultdict(list)  # the shapes that use each node
        own = [dotted(upstream.name, database or "")] if upstream.dialect == "postgres" else upstream.catalogs.values()
        self._prefixes = tuple(f"{name}." for name in own)

    def judge_all(self, checker: CheckerProcess, concern: Concern) -> None:
        """Each page has a transaction of its own, so that none is held while the checker works."""
        start: int | None = FIRST_SHAPE
        while start is not None:
            with self._store.read() as tx:
                tx.follow_indexes()
                page, start = self._traffic.shapes(tx, start, _PAGE)
                live = [each for each in page if _may_run_again(each.shape)]
                covered = {each.id for each in live if concern and concern.covers(_words(each.shape))}
                wanted = [each for each in live if each.id in covered or (concern and each.shape.lineage.gaps)]
                runs = executions.load(tx, [each.last_run for each in wanted])
                utilities = executions.load(tx, [each.last_run for each in page if _names_lost(each.shape, concern)])
            self.count += len(live)
            self._note_utilities(utilities)
            self._note_users(live, concern)
            try:
                self._judge(
                    checker, [(each, run) for each, run in zip(wanted, runs, strict=True) if self._bears(run)], covered
                )
            except OutOfTime:
                detail = "the check ran out of time or memory, so only some of the statements were resolved"
                self.blind_spots.insert(0, BlindSpot("incomplete", detail))
                return

    def _note_utilities(self, runs: Sequence[StoredExecution]) -> None:
        """Nothing tells which database the other engine's statement means, so it may be this one."""
        detail = "it is not resolved again, and its text mentions a name that the migration drops or renames"
        for run in runs:
            context = run.execution.context
            if self._is_native(context) or context.dialect != self._upstream.dialect:
                self.blind_spots.append(BlindSpot("not_resolved", detail, run.query_id))

    def _note_users(self, live: Sequence[LiveShape], concern: Concern) -> None:
        for each in live if concern else ():
            lineage = each.shape.lineage
            tables = [*(each.dataset for each in lineage.sources), *(each.dataset for each in lineage.writes)]
            nodes = [f"dataset:{name}" for name in (*lineage.view_datasets, *tables)]
            for node in {*nodes, *(f"routine:{use.routine}" for use in lineage.routines)}:
                self._users[node].append(each.id)

    def _is_native(self, context: StatementContext) -> bool:
        is_in_database = self._upstream.dialect == "trino" or context.database == self._database
        return context.upstream == self._upstream.name and is_in_database

    def _bears(self, run: StoredExecution) -> bool:
        """Trino may have a catalog for a PostgreSQL database, so one's migration can break the other's statements."""
        context, lineage = run.execution.context, run.execution.shape.lineage
        is_one_off = lineage.kind == "ddl" and not (
            "model" in context.client or (lineage.target and lineage.target.temporary)
        )
        is_concerned = self._is_native(context) or any(name.startswith(self._prefixes) for name in _named(lineage))
        return is_concerned and not is_one_off

    def _judge(
        self, checker: CheckerProcess, pairs: list[tuple[LiveShape, StoredExecution]], covered: set[int]
    ) -> None:
        for live, run in pairs:
            found = gaps.hiding(live.shape.lineage.gaps, names_a_reached_table=False)
            self.blind_spots += (BlindSpot(gap.code, gap.detail, run.query_id) for gap in found)
        pairs = [(live, run) for live, run in pairs if live.id in covered]
        verdicts = checker.judge([self._statement(run) for _, run in pairs]) if pairs else []
        for (live, run), verdict in zip(pairs, verdicts, strict=True):
            self._note(live, run, verdict)

    def _note(self, live: LiveShape, run: StoredExecution, verdict: Verdict) -> None:
        if verdict.findings:
            context = run.execution.context
            key = (live.shape.fingerprint, context.upstream, context.database, *sorted(_named(live.shape.lineage)))
            flagged = self._flagged.setdefault(key, _Flagged(run, verdict.findings))
            flagged.shapes.append(live.id)
            if run.execution.started > flagged.last_run.execution.started:
                flagged.last_run, flagged.findings = run, verdict.findings
        if not (verdict.is_resolved or any(each.breaks for each in verdict.findings)):
            detail = "it cannot be resolved again, so only the names in its record were compared with the migration"
            self.blind_spots.append(BlindSpot("not_resolved", detail, run.query_id))

    def _statement(self, run: StoredExecution) -> RecordedStatement:
        context, shape = run.execution.context, run.execution.shape
        path = self._search_path(context, _named(shape.lineage))
        return recorded_statement(shape, run.execution.sql, context.database, path, is_native=self._is_native(context))

    def _search_path(self, context: StatementContext, named: Collection[str]) -> tuple[str, ...]:
        """An older record has only the first schema of its path. The rest is told by where its tables were found."""
        if context.dialect == "trino":
            return tuple(filter(None, [context.schema]))
        if recorded := context.settings.get("search_path"):
            path = parse_search_path(recorded)
        else:
            default = self._default_path(context.user)
            is_default = context.schema in (None, next((each for each in default if each != "$user"), None))
            path = (*(default if is_default else [context.schema or ""]), *(split_dotted(each)[2] for each in named))
        return tuple(dict.fromkeys(context.role or context.user if each == "$user" else each for each in path))

    def items(self, definitions: Mapping[str, list[Finding]]) -> tuple[list[CheckItem], list[CheckItem]]:
        """The breaks, and the changes. Definitions come first, and then the statements that ran last."""
        flagged = sorted(self._flagged.values(), key=lambda each: -each.last_run.execution.started)
        shapes = {shape for each in flagged for shape in each.shapes}.union(
            *(self._users[node] for node in definitions)
        )
        limit = max(_FEWEST_CONTEXTS, _MOST_CONTEXTS // max(len(shapes), 1))
        with self._store.read() as tx:
            tx.follow_indexes()
            contexts = self._traffic.contexts(tx, shapes, limit)

        def item(findings: list[Finding], its_shapes: list[int], **subject: str) -> tuple[bool, CheckItem]:
            senders = _senders([contexts[shape] for shape in its_shapes], limit)
            return _item(findings, senders, subject)

        found = [item(findings, self._users[node], node=node) for node, findings in sorted(definitions.items())]
        for each in flagged:
            run = each.last_run.execution
            sql = run.shape.masked[:_LONGEST_SQL] + ("…" if len(run.shape.masked) > _LONGEST_SQL else "")
            found.append(
                item(
                    each.findings,
                    each.shapes,
                    query_id=each.last_run.query_id,
                    sql=sql,
                    last_run=timestamp(run.started),
                )
            )
        return [each for breaks, each in found if breaks], [each for breaks, each in found if not breaks]


def recorded_statement(
    shape: Shape, sql: str, database: str | None, search_path: tuple[str, ...], *, is_native: bool
) -> RecordedStatement:
    lineage, is_block = shape.lineage, shape.masked[:3].lower() == "do "
    return RecordedStatement(
        sql=shape.masked if was_cut(sql) else sql,
        masked=shape.masked,
        database=database,
        search_path=search_path,
        can_be_resolved=is_native and not is_block and lineage.coverage != "opaque" and not was_cut(shape.masked),
        named=_named(lineage),
        starred=frozenset(lineage.star_columns),
        is_plain_read=shape.kind == "read" and not (lineage.gaps or lineage.followed),
    )


def _may_run_again(shape: Shape) -> bool:
    """Earlier migrations are recorded too. Of DDL, only a view may be made again and again, as dbt does."""
    target = shape.lineage.target
    return shape.kind in ("read", "write", "other") or (target is not None and target.operation == "create_view")


def _names_lost(shape: Shape, concern: Concern) -> bool:
    """`LOCK t` and `EXPLAIN SELECT a FROM t` move no data, so the analysis looks up none of their names."""
    is_utility = shape.kind in ("session", "other") and _UTILITY.match(shape.masked) is not None
    return is_utility and concern.mentions_lost(words_of(shape.masked))


def _named(lineage: Lineage) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {view: [] for view in lineage.view_datasets if lineage.views_as_tables is None}
    for source in lineage.direct.sources:
        starred = lineage.star_columns.get(source.dataset, ())
        named[source.dataset] = [column for column in source.columns_read if column not in starred]
    for write in lineage.direct.writes:
        named.setdefault(write.dataset, []).extend(column.output for column in write.column_lineage)
    return named


def _words(shape: Shape) -> set[str]:
    """A DO block's text is masked, and dynamic SQL is in strings, so the names in the lineage count too."""
    lineage = shape.lineage
    tables = [*lineage.upstream_tables, *(each.table for each in lineage.writes), *lineage.views]
    columns = [column for each in _named(lineage).values() for column in each]
    routines = (each.name for each in lineage.followed)
    return words_of(shape.masked, *tables, *columns, *routines, "*" if lineage.star_columns else "")


def _item(findings: list[Finding], senders: Senders, subject: Mapping[str, str]) -> tuple[bool, CheckItem]:
    breaks = any(each.breaks for each in findings)
    shown = [each for each in findings if each.breaks == breaks]
    reasons = list(dict.fromkeys(each.reason for each in shown))
    more = [f"and {len(reasons) - _MOST_REASONS} more"] if len(reasons) > _MOST_REASONS else []
    reason = "; ".join([*reasons[:_MOST_REASONS], *more])
    members: Json = {**structs.asdict(senders), **subject}
    return breaks, CheckItem(reason=reason, line=shown[0].line, **members)


def _senders(by_shape: list[list[StatementContext]], limit: int) -> Senders:
    found: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for context in dict.fromkeys(context for contexts in by_shape for context in contexts):
        for node in requester_of(context).consumers:
            kind = {"agent": "agents", "dashboard": "dashboards", "question": ""}.get(type_of(node), "consumers")
            found[kind][node if kind == "consumers" else name_of(node)] = None
        person = context.labels.get("user_id") or context.client.get("tool_user")
        application = context.client.get("application_name") or context.client.get("source")
        for kind, name in (("user_ids", person), ("users", context.user), ("applications", application)):
            found[kind].update({str(name): None} if name else {})
    kinds = ("agents", "dashboards", "consumers", "user_ids", "users", "applications")
    is_cut = any(len(each) >= limit for each in by_shape) or any(len(found[kind]) > _MOST_SENDERS for kind in kinds)
    return Senders(**{kind: sorted(list(found[kind])[:_MOST_SENDERS]) for kind in kinds}, senders_truncated=is_cut)
