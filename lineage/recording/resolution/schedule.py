"""Which definitions the graph has yet to hear of."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from lineage.catalog.entries import CatalogKey
from lineage.catalog.history import History


class Schedule:
    """A definition is due when it changes, and when anything changes that its analysis looked up.

    A view's lineage names base tables, so it changes with each view beneath it and with each function that it calls.
    """

    def __init__(self, history: History) -> None:
        self._history = history
        self._due: dict[CatalogKey, int] = {}  # to the time from which it is; the most recently changed comes last
        self._looked_up: dict[CatalogKey, tuple[CatalogKey, ...]] = {}
        self._dependants: defaultdict[CatalogKey, set[CatalogKey]] = defaultdict(set)

    def add(self, keys: Iterable[CatalogKey]) -> None:
        for key in keys:
            self._due.pop(key, None)
            self._due[key] = 0

    def add_dependants(self, changed: Iterable[CatalogKey]) -> None:
        self.add(sorted({dependant for key in changed for dependant in self._dependants.get(key, ())}))

    def due(self, at: int) -> list[CatalogKey]:
        """The most recently changed first: somebody may be waiting for that one, and not for a whole catalog."""
        return [key for key, since in reversed(self._due.items()) if since <= at]

    def done(self, key: CatalogKey, at: int) -> None:
        """It has been dealt with as of `at`."""
        self._due.pop(key, None)
        self._forget_lookups(key)
        self._await_changes(key, at, [key])

    def rests_on(self, key: CatalogKey, at: int, looked_up: Iterable[CatalogKey]) -> None:
        """Note what the analysis of a definition looked up, as of `at`."""
        self._looked_up[key] = looked_up = tuple(looked_up)
        for name in looked_up:
            self._dependants[name].add(key)
        self._await_changes(key, at, looked_up)

    def _await_changes(self, key: CatalogKey, at: int, names: Iterable[CatalogKey]) -> None:
        """The history may already hold versions that come into force after `at`. Nothing else will announce those."""
        times = (max(version.since, version.ended) for name in names for version in self._history.versions(name))
        if later := [time for time in times if time > at]:
            self._due[key] = min(self._due.get(key, later[0]), *later)

    def _forget_lookups(self, key: CatalogKey) -> None:
        for name in self._looked_up.pop(key, ()):
            self._dependants[name].discard(key)
            if not self._dependants[name]:
                del self._dependants[name]
