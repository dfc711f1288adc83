"""What the sessions of one upstream share, and the loop that fetches what a resolution needs."""

from __future__ import annotations

from collections.abc import Iterator

from lineage.catalog.history import History
from lineage.catalog.live import LiveCatalog
from lineage.catalog.postgres_privileges import Privileges
from lineage.model.execution import Shape
from lineage.model.lineage import Gap
from lineage.recording.internal_errors import log_internal_error
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.caches import AnalysisCache, RepeatCache, unanalyzed
from lineage.recording.resolution.disclosure import WITHHELD, named_uses, path_of_named_tables
from lineage.recording.resolution.step import ResolutionStep, request_for
from lineage.recording.resolution.upcoming_ddl import UpcomingDdl
from lineage.recording.resolution.values import Namespace, Needs, Resolution, StatementRun, StatementsAhead
from lineage.recording.shapes import withheld
from lineage.session.overlay import Overlay
from lineage.sqltext import NormalForm

_FOREVER = 2**63


class UpstreamCatalog:
    def __init__(
        self,
        history: History,
        live: LiveCatalog | None,
        analyses: AnalysisCache,
        upcoming_ddl: UpcomingDdl,
        statements_ahead: StatementsAhead,
        unparsed_because: str = "LINEAGE_PARSE_SQL is false",
    ) -> None:
        """Without a `live` catalog no statement is parsed, and each has `unparsed_because` as its gap."""
        self.history = history
        self.live = live
        self.upcoming_ddl = upcoming_ddl
        self.repeats = RepeatCache()  # for the sessions whose overlay is empty
        self.repeat_hits = 0  # since the last batch
        self.ddl_committed_at = 0
        self.unsaved_overlays: dict[str, Overlay | None] = {}  # by session key; None for one that has become empty
        self._analyses, self._statements_ahead = analyses, statements_ahead
        self._privileges = Privileges(live.upstream) if live and live.upstream.dialect == "postgres" else None
        self._not_parsed = Gap("not_parsed", unparsed_because)

    def resolve(self, run: StatementRun, overlay: Overlay) -> Resolution:
        """It may wait for the engine. It never raises, since the statement must get its record whatever happens."""
        if self.live is None:
            return Resolution(unanalyzed(run.form, self._not_parsed).shape, "unchecked", reusable_until=_FOREVER)
        try:
            return self._fetch_and_resolve(self.live, run, overlay)
        except Exception as error:
            log_internal_error("a statement could not be resolved", error)
            gap = Gap("internal_error", f"resolving the statement raised {type(error).__name__}")
            return Resolution(unanalyzed(run.form, gap).shape, "unchecked")

    def as_written(self, form: NormalForm, namespace: Namespace, shape: Shape) -> Shape:
        """`shape` with nothing in it but what the statement's own text names. It asks no engine."""
        if self.live is None or shape.lineage.coverage == "opaque":
            return shape
        path = path_of_named_tables(namespace.search_path, shape.lineage)
        request = AnalysisRequest(form.neutral, self.live.upstream, namespace.database, path, has_catalog=False)
        return withheld(self._analyses.analyze(form, request, lambda _: None).shape, WITHHELD)

    def would_deny(self, form: NormalForm, namespace: Namespace, shape: Shape, *, is_running: bool) -> bool:
        """If the server does not say, a running statement can wait for its lineage, and one that has ended cannot."""
        if self._privileges is None:
            return False
        uses = named_uses(namespace.role, form.neutral, shape.lineage)
        denies = self._privileges.denies_any(namespace.database or "", uses, urgent=not is_running)
        return is_running if denies is None else denies

    def _fetch_and_resolve(self, live: LiveCatalog, run: StatementRun, overlay: Overlay) -> Resolution:
        database = run.namespace.database or ""
        live.fetch_database(database, run.namespace.role, run.namespace.search_path)
        misses = self._analyses.misses
        step = ResolutionStep(run, live, overlay, self._analyses, self.upcoming_ddl)
        while isinstance(outcome := step.take(), Needs):
            if outcome.unread:
                live.fetch_names(outcome.names)
            else:
                live.refresh(database, outcome.names, run.at, urgent=outcome.urgent)
        if self._analyses.misses > misses:
            self._analyses.process.analyze_ahead(self._new_ahead(live))
        return outcome

    def _new_ahead(self, live: LiveCatalog) -> Iterator[AnalysisRequest]:
        """New shapes come in runs. With the next ones analysed meanwhile, both processes are kept busy."""
        if not self._analyses.process.make_room_ahead():
            return
        for form, namespace in self._statements_ahead(live.upstream.name):
            request = request_for(form, namespace, live, has_catalog=True)
            if self._analyses.is_new(form, request, namespace.role):
                yield request
