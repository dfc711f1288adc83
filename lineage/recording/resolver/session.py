"""One connection's view of the catalog, through its transactions and savepoints."""

from __future__ import annotations

import logging
from dataclasses import dataclass, field

from lineage.capture import Description
from lineage.catalog.changes import touched
from lineage.catalog.history import History
from lineage.catalog.overlay import Overlay
from lineage.model.catalog import TEMP_SCHEMA, Refetch
from lineage.model.names import TableName
from lineage.recording.resolver.resolution import Namespace, Resolution, Resolved, Run
from lineage.recording.resolver.shapes import unanalysed
from lineage.sqltext import NormalForm

log = logging.getLogger(__name__)

# To the result, the time until which it holds, and the revision of the history that it was made with.
_Repeats = dict[tuple[NormalForm, Namespace, Description | None, bool], tuple[Resolved, int, int]]

_MAX_REPEATS = 1024
_MAX_REPEAT_LENGTH = 20_000
_FOREVER = 2**63


@dataclass(slots=True)
class Source:
    """What the sessions of one upstream share."""

    history: History
    resolution: Resolution | None
    unparsed_because: str = "LINEAGE_PARSE_SQL is false"  # when there is no resolution
    repeats: _Repeats = field(default_factory=dict)
    hits: int = 0
    committed_at: int = 0  # of the last DDL
    unsaved: dict[str, Overlay | None] = field(default_factory=dict)  # by session key; None when it has nothing


class SessionCatalog:
    __slots__ = ("_committed_at", "_doubts", "_history", "_key", "_overlay", "_repeats", "_source")

    def __init__(self, key: str, source: Source, overlay: Overlay) -> None:
        self._key, self._source, self._overlay = key, source, overlay
        self._history = source.history
        self._repeats: _Repeats = {} if overlay.entries else source.repeats
        self._doubts: set[TableName | None] = {name for name, _ in overlay.log}
        self._committed_at = 0
        self._announce(overlay.log != [])

    def resolve(
        self,
        form: NormalForm,
        namespace: Namespace,
        at: int,
        description: Description | None,
        sent: int = 0,
        stale: bool = False,
    ) -> Resolved:
        """Never raises. The last four arguments are a `Run`; `sent` is `at` unless it is given."""
        repeat = self._repeats.get((form, namespace, description, stale))
        if repeat is not None and at < repeat[1] and repeat[2] == self._history.revision:
            self._source.hits += 1
            return repeat[0]
        run = Run(max(at, self._committed_at), sent or at, description, stale)
        resolved, until = self._resolve(form, namespace, run)
        if until > at and len(form.neutral) <= _MAX_REPEAT_LENGTH:
            if len(self._repeats) >= _MAX_REPEATS:
                self._repeats.clear()
            self._repeats[form, namespace, description, stale] = (resolved, until, self._history.revision)
        return resolved

    def apply(self, resolved: Resolved, at: int) -> None:
        """The statement succeeded. Other sessions see its changes after `commit`."""
        self._doubts.update(name for name in touched(resolved.changes) if name.schema != TEMP_SCHEMA)
        if Refetch() in resolved.changes:
            self._doubts.add(None)
        if resolved.written:
            for name, entry in resolved.written.items():
                self._overlay.write(name, entry)
            self._overlay_changed()

    def mark(self) -> int:
        """A savepoint."""
        return len(self._overlay.log)

    def rollback_to(self, mark: int) -> None:
        if mark < len(self._overlay.log):
            self._overlay.rollback_to(mark)
            self._overlay_changed()

    def commit(self, at: int) -> None:
        if self._overlay.log:
            # The statements of one message may share a time, and each must see what those before it did.
            at = self._committed_at = max(at, self._committed_at)
            self._source.committed_at = max(at, self._source.committed_at)
            for name, entry in self._overlay.commit().items():
                self._history.replay(name, entry, at)
            self._overlay_changed()
        if self._doubts and self._source.resolution:
            while self._doubts:
                self._source.resolution.catalog.doubt(self._doubts.pop())
            self._source.repeats.clear()

    def rollback(self) -> None:
        self._doubts.clear()
        self.rollback_to(0)

    def discard_temp(self) -> None:
        if self._overlay.entries:
            self._overlay.discard_temporary()
            self._overlay_changed()

    def close(self) -> None:
        if self._overlay.entries:
            self._source.unsaved[self._key] = None
            self._announce(False)

    def _resolve(self, form: NormalForm, namespace: Namespace, run: Run) -> tuple[Resolved, int]:
        if self._source.resolution is None:
            return _opaque(form, "not_parsed", self._source.unparsed_because), _FOREVER
        try:
            return self._source.resolution.resolve(form, namespace, self._overlay, run)
        except Exception as error:  # The statement must still get its record. The error's text may quote SQL.
            log.error("a statement could not be resolved: %s", type(error).__name__)
            return _opaque(form, "internal_error", f"resolving the statement raised {type(error).__name__}"), 0

    def _overlay_changed(self) -> None:
        self._repeats = {} if self._overlay.entries else self._source.repeats
        self._source.unsaved[self._key] = self._overlay if self._overlay.entries else None
        self._announce(self._overlay.log != [])

    def _announce(self, uncommitted: bool) -> None:
        """A reading can show this session's DDL before the recorder has come to its commit."""
        if resolution := self._source.resolution:
            if uncommitted:
                resolution.uncommitted[self._key] = self._overlay
            else:
                resolution.uncommitted.pop(self._key, None)


def _opaque(form: NormalForm, code: str, detail: str) -> Resolved:
    return Resolved(unanalysed(form, code, detail).shape, "unchecked")
