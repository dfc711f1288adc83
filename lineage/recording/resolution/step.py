"""The pure step: resolve one statement from what is known, or say which names the engine must be asked about first.

The hard part is that a reading of the catalog finds a change but not its time:

    10:00:00  a reading finds t (a)
    10:00:05  SELECT * FROM t
    10:00:06  a reading finds t (a, b)

Did the SELECT return b? If `ALTER TABLE t ADD b int` is further on in the journal, it came after the SELECT and
explains the reading, so the answer is no. If not, the change was made outside the gateway, and the later reading is
believed. In both cases the engine's description of the result, and whether the names exist, can overrule that choice.
"""

from __future__ import annotations

from collections.abc import Collection

from lineage.catalog.entries import CatalogKey, Entry
from lineage.catalog.live import KnownCatalog
from lineage.model.lineage import STALE, Gap
from lineage.recording.resolution.analysis_messages import AnalysisRequest
from lineage.recording.resolution.as_of import CatalogAsOf
from lineage.recording.resolution.attempt import Attempt
from lineage.recording.resolution.caches import AnalysisCache
from lineage.recording.resolution.result_check import check_result, is_off_path
from lineage.recording.resolution.uncertainty import (
    read_later_gaps,
    stale_gaps,
    unavailable_gaps,
    unfollowed_ddl_gaps,
    unfollowed_ddl_marks,
    was_read_long_after,
)
from lineage.recording.resolution.upcoming_ddl import UpcomingDdl
from lineage.recording.resolution.values import Namespace, Needs, Resolution, StatementRun
from lineage.recording.shapes import make_shape
from lineage.session.overlay import Overlay
from lineage.session.replay import Replay
from lineage.sqltext import NormalForm, with_known_literals

_STALE_REUSED_FOR = 100_000  # long enough that an outage costs little, and no longer


def request_for(form: NormalForm, namespace: Namespace, catalog: KnownCatalog, *, has_catalog: bool) -> AnalysisRequest:
    # Without a catalog, a table is taken to be in the first schema. That is rarely "$user", which few roles have.
    schemas = [schema for schema in namespace.search_path if has_catalog or schema != "$user"]
    path = catalog.searched(namespace.database or "", schemas, namespace.role)
    return AnalysisRequest(form.neutral, catalog.upstream, namespace.database, path, has_catalog)


class ResolutionStep:
    """Resolves one run of a statement. It changes neither the history nor the overlay, and never asks an engine.

    It states each need only once, and then makes do with what the history holds. So a loop around `take` always ends,
    even when the engine cannot be reached.
    """

    def __init__(
        self, run: StatementRun, catalog: KnownCatalog, overlay: Overlay, analyses: AnalysisCache, ddl: UpcomingDdl
    ) -> None:
        self._run, self._catalog, self._overlay, self._analyses, self._ddl = run, catalog, overlay, analyses, ddl
        self._database = run.namespace.database or ""
        self._has_catalog = catalog.knows_database(self._database)
        self._consulted: list[CatalogAsOf] = []  # by this call of `take`
        self._asked: set[CatalogKey] = set()
        self._asked_to_refresh = False
        self._first: dict[int, Attempt] = {}  # by revision of the history, since most fetches bring no news

    def take(self) -> Resolution | Needs:
        revision = self._catalog.history.revision
        first = self._first[revision] = self._first.get(revision) or self._attempt()
        self._consulted = [first.as_of]
        if needs := self._unread() or self._refresh(first):
            return needs
        resolution = self._resolve(first)
        return self._unread() or resolution

    def _unread(self) -> Needs | None:
        names = [name for as_of in self._consulted for name in as_of.unread if name not in self._asked]
        self._asked.update(names)
        return Needs(names, unread=True) if names else None

    def _refresh(self, first: Attempt) -> Needs | None:
        if self._asked_to_refresh or not first.analyzed.lookups:
            return None
        self._asked_to_refresh = True
        return Needs(first.as_of.shared, urgent=not first.fits)

    def _attempt(self, believe_later: Collection[CatalogKey] = (), at: int | None = None) -> Attempt:
        run, namespace = self._run, self._run.namespace
        as_of = CatalogAsOf(
            self._catalog, self._overlay, run.at if at is None else at, run.sent, believe_later, namespace
        )
        self._consulted.append(as_of)
        request = request_for(run.form, namespace, self._catalog, has_catalog=self._has_catalog)
        analyzed = self._analyses.analyze(run.form, request, as_of.entry)
        uses_literals = analyzed.analysis.wants_literals
        if uses_literals and (sql := with_known_literals(run.sql, self._catalog.upstream.dialect)):
            request = request._replace(sql=sql, has_literals=True)
            analyzed = self._analyses.analyze_with_literals(run.form, request, as_of.entry) or analyzed
        check = check_result(analyzed.analysis.result, run.description, as_of)
        return Attempt(
            as_of, analyzed, "unchecked" if run.is_remembered and check == "mismatch" else check, uses_literals
        )

    def _resolve(self, first: Attempt) -> Resolution:
        run, chosen = self._run, self._choose(first)
        # A DROP that waits for a SELECT's lock can commit, and be journalled, before the last of that SELECT's rows.
        if run.description and not chosen.fits and (when_sent := self._attempt(at=run.sent)).is_confirmed:
            return self._finish(when_sent, [])
        gaps = unfollowed_ddl_gaps(chosen)
        if chosen.uses_catalog:
            gaps += stale_gaps(chosen, first)
            gaps += unavailable_gaps(chosen, self._database) + read_later_gaps(chosen, self._uncertain(chosen, first))
        resolution = self._finish(chosen, gaps)
        if run.description and not run.is_remembered and not chosen.fits:
            off_path = is_off_path(run.description, chosen.analyzed.lookups, chosen.as_of)
            resolution = resolution._replace(off_path=off_path)
        if resolution.changes or not chosen.analyzed.is_cached:
            return resolution
        trusted = self._catalog.trusted_until(self._database, first.as_of.shared if first.analyzed.lookups else ())
        until = min([trusted, *first.as_of.later_readings(), *chosen.as_of.later_readings()])
        if any(gap.code == STALE for gap in gaps):
            until = run.at + _STALE_REUSED_FOR
        return resolution._replace(reusable_until=until, uses_literals=first.uses_literals or chosen.uses_literals)

    def _choose(self, first: Attempt) -> Attempt:
        """Choose between the versions in force and later readings, as the module's example shows."""
        chosen, own = first, first.own_names
        changed = first.as_of.changed_since(in_detail=not first.fits) - own
        explained = self._ddl.touching(first.as_of.shared, first.as_of) if changed else set()
        if changed - explained:  # These were changed outside the gateway, so the later reading wins a tie.
            later = self._attempt_later(changed - explained, keep=own | explained)
            chosen = later if later.misfit <= chosen.misfit else chosen
        if changed & explained and not chosen.fits:  # These were probably changed afterwards, so it has to fit better.
            later = self._attempt_later(changed, keep=own)
            chosen = later if later.misfit < chosen.misfit else chosen
        return chosen

    def _attempt_later(self, changed: set[CatalogKey], keep: set[CatalogKey]) -> Attempt:
        """Believe later readings. A new view may read a new table, so go on until no more changed names turn up."""
        believed = set(changed)
        while more := (attempt := self._attempt(believed)).as_of.changed_since(in_detail=True) - keep:
            believed |= more
        return attempt

    def _uncertain(self, chosen: Attempt, first: Attempt) -> set[CatalogKey]:
        """The names for which there is reason to distrust the choice."""
        names = (chosen.as_of.read_later & chosen.analyzed.lookups.keys()) - chosen.own_names
        uncertain = names if chosen.check == "mismatch" else self._ddl.touching(names, chosen.as_of)
        if names and not uncertain and chosen.misfit == first.misfit and chosen.lineage != first.lineage:
            # The old and the new definition fit equally well, and give different lineage.
            uncertain = {name for name in names if was_read_long_after(name, chosen.as_of)}
        return uncertain or self._passed_over(chosen)

    def _passed_over(self, chosen: Attempt) -> set[CatalogKey]:
        """Later routines, triggers and the like that were not believed, although no statement is seen to make them.

            10:00:04  CREATE TRIGGER ... ON t, sent straight to the database
            10:00:05  UPDATE t ...
            10:00:06  DO $$ ... EXECUTE ... $$

        A reading at 10:00:07 looks the same if the DO block made the trigger, and no result tells the two apart.
        """
        as_of = chosen.as_of
        names = as_of.with_other_logic_later() - chosen.own_names
        names -= self._ddl.touching(names, as_of, by_name=True)
        if not names:
            return names
        other = self._attempt(as_of.read_later | names)
        return names if other.check != "mismatch" and other.lineage != chosen.lineage else set()

    def _finish(self, chosen: Attempt, gaps: list[Gap]) -> Resolution:
        form, shape, analysis = self._run.form, chosen.analyzed.shape, chosen.analyzed.analysis
        replay, lineage = Replay(chosen.as_of, self._catalog.upstream.dataset), shape.lineage
        for change in analysis.changes:
            replay.apply(change)
        replay.written.update(dict.fromkeys(unfollowed_ddl_marks(form, analysis), Entry()))
        for gap in gaps:
            lineage = lineage.with_gap(gap.code, gap.detail)
        if gaps or replay.dataset_changes:
            shape = make_shape(form, lineage, replay.dataset_changes)
        return Resolution(shape, chosen.check, analysis.changes, replay.written, analysis.changed_settings)
