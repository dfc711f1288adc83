"""One connection's view of the catalog, through its transactions and savepoints."""

from __future__ import annotations

from collections.abc import Collection

from lineage.capture import Description
from lineage.catalog.entries import CatalogKey
from lineage.model.catalog import TEMP_SCHEMA, Refetch
from lineage.model.execution import Shape
from lineage.recording.resolution.caches import RepeatCache
from lineage.recording.resolution.disclosure import must_withhold
from lineage.recording.resolution.upstream_catalog import UpstreamCatalog
from lineage.recording.resolution.values import Namespace, Resolution, StatementRun
from lineage.session.overlay import Overlay
from lineage.session.replay import touched
from lineage.sqltext import NormalForm


class SessionCatalog:
    __slots__ = (
        "_committed_at",
        "_database",
        "_history",
        "_is_open",
        "_key",
        "_overlay",
        "_repeats",
        "_stale_on_commit",
        "_upstream",
    )

    def __init__(self, key: str, upstream: UpstreamCatalog, overlay: Overlay) -> None:
        self._key, self._upstream, self._overlay = key, upstream, overlay
        self._history = upstream.history
        self._repeats = RepeatCache() if overlay.entries else upstream.repeats
        # The names to read again once the transaction has committed. None stands for all names.
        self._stale_on_commit: set[CatalogKey | None] = {write.name for write in overlay.log}
        self._committed_at = 0
        self._database = ""  # of its statements
        self._is_open = True
        self._announce_uncommitted(bool(overlay.log))
        if upstream.live:
            upstream.live.count_clients(+1)

    def resolve(
        self,
        form: NormalForm,
        namespace: Namespace,
        at: int,
        description: Description | None,
        sent: int = 0,
        is_remembered: bool = False,
        sql: str = "",
    ) -> Resolution:
        """Never raises. The arguments are those of a `StatementRun`, which a repeat is spared the cost of making."""
        repeat = self._repeats.get((form, namespace, description, is_remembered, ""))
        if repeat is None:
            repeat = self._repeats.get((form, namespace, description, is_remembered, sql))
        if repeat is not None and at < repeat.until and repeat.revision == self._history.revision:
            self._upstream.repeat_hits += 1
            return repeat.resolution
        self._database = namespace.database or ""
        run = StatementRun(form, namespace, max(at, self._committed_at), sent or at, description, is_remembered, sql)
        resolution = self._upstream.resolve(run, self._overlay)
        if resolution.reusable_until > at:
            self._repeats.keep(run, resolution, self._history.revision)
        return resolution

    def disclosed(self, form: NormalForm, namespace: Namespace, shape: Shape, error_code: str | None) -> Shape:
        """The shape for a statement that the engine has refused, or may yet refuse. See `disclosure`."""
        return self._upstream.as_written(form, namespace, shape) if must_withhold(shape, error_code) else shape

    def disclosed_if_allowed(self, form: NormalForm, namespace: Namespace, shape: Shape, *, is_running: bool) -> Shape:
        """The shape for a statement of which it is not known whether PostgreSQL has checked its privileges."""
        upstream = self._upstream
        if must_withhold(shape, None) and upstream.would_deny(form, namespace, shape, is_running=is_running):
            return upstream.as_written(form, namespace, shape)
        return shape

    def apply(self, resolution: Resolution) -> None:
        """The statement succeeded. Other sessions see its changes after `commit`."""
        names = (*touched(resolution.changes), *resolution.written)
        self._stale_on_commit.update(name for name in names if name.schema != TEMP_SCHEMA)
        if Refetch() in resolution.changes:
            self._stale_on_commit.add(None)
        if resolution.written:
            self._overlay.write_all(resolution.written)
            self._overlay_changed()

    def mark(self) -> int:
        """A savepoint."""
        return len(self._overlay.log)

    def rollback_to(self, mark: int) -> None:
        if mark < len(self._overlay.log):
            self._overlay.rollback_to(mark)
            self._overlay_changed()

    def commit(self, at: int) -> None:
        replayed: Collection[CatalogKey] = ()
        if self._overlay.log:
            # The statements of one message may share a time, and each must see what those before it did.
            at = self._committed_at = max(at, self._committed_at)
            self._upstream.ddl_committed_at = max(at, self._upstream.ddl_committed_at)
            replayed = committed = self._overlay.commit()
            for name, entry in committed.items():
                self._history.replay(name, entry, at)
            self._overlay_changed()
        if self._stale_on_commit and (live := self._upstream.live):
            while self._stale_on_commit:
                if stale := self._stale_on_commit.pop():
                    live.mark_stale(stale)
                    if stale not in replayed:
                        live.mark_unfollowed(stale)
                else:
                    live.mark_all_stale(self._database)
            self._upstream.repeats.clear()

    def rollback(self) -> None:
        self._stale_on_commit.clear()
        self.rollback_to(0)

    def discard_temp(self) -> None:
        if self._overlay.entries:
            self._overlay.discard_temporary()
            self._overlay_changed()

    def close(self) -> None:
        if self._is_open and self._upstream.live:
            self._upstream.live.count_clients(-1)
        self._is_open = False
        if self._overlay.entries:
            self._upstream.unsaved_overlays[self._key] = None
            self._announce_uncommitted(False)

    def _overlay_changed(self) -> None:
        overlay = self._overlay
        self._repeats = RepeatCache() if overlay.entries else self._upstream.repeats
        self._upstream.unsaved_overlays[self._key] = overlay if overlay.entries else None
        self._announce_uncommitted(bool(overlay.log))

    def _announce_uncommitted(self, has_ddl: bool) -> None:
        """Other sessions need to know, because a reading can show this DDL before the recorder comes to its commit."""
        if has_ddl:
            self._upstream.upcoming_ddl.uncommitted[self._key] = self._overlay
        else:
            self._upstream.upcoming_ddl.uncommitted.pop(self._key, None)
