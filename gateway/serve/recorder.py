"""The recorder process: from the journal to the store. It also tells the relay which databases have stamps."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from gateway import upgrade
from gateway.serve import child
from gateway.settings import Settings
from gateway.wiring import open_store
from lineage.journal.files import status_of
from lineage.recording import recorder
from lineage.stamps.watcher import Watcher
from lineage.store import Store, StoreError, StoreUnavailable

_BRIEF_UPGRADE_SECONDS = 1.0


class _Opening:
    """Opens the store, and upgrades it if need be. Clients wait only for an upgrade that is over in a moment."""

    def __init__(self, settings: Settings, stop: threading.Event, let_clients_in: Callable[[], None]) -> None:
        self._settings = settings
        self._stop = stop
        self._timer = threading.Timer(_BRIEF_UPGRADE_SECONDS, let_clients_in)
        self._began = 0.0

    def __call__(self) -> Store:
        try:
            store = open_store(self._settings, progress=self._report)
        except StoreError:
            if self._began:
                upgrade.note(self._settings.data_dir, "an attempt failed and the log says why", self._began)
            raise
        self._timer.cancel()
        upgrade.clear(self._settings.data_dir)
        return store

    def _report(self, step: str) -> None:
        if self._stop.is_set():
            raise StoreUnavailable("the upgrade of the store was stopped, and begins anew at the next start")
        if not self._began:
            self._began = time.time()
            self._timer.start()
        upgrade.note(self._settings.data_dir, step, self._began)


def run(settings: Settings, link: child.Link) -> None:
    with suppress(StoreUnavailable):  # The recorder waits for a store that is away. Any other fault is reported.
        open_store(settings, upgrade=False).close()
    link.stand_by()
    databases = (upstream for upstream in settings.engines.values() if upstream.dialect == "postgres")
    watchers = [Watcher(settings.stamped_databases(upstream)) for upstream in databases]

    def ready() -> None:
        """Clients are let in once we know which databases have stamps, or the first writes would be untraceable."""
        for watcher in watchers:
            watcher.wait_for_first_round()
        link.ready()

    while status_of(settings.journal_directory) is None:  # The relay or the copier creates the journal.
        if link.stop.wait(0.01):
            return
    gc.freeze()
    gc.set_threshold(50_000)  # A batch holds thousands of short-lived objects, and next to no cycles.
    recorder.run(
        settings.journal_directory,
        _Opening(settings, link.stop, ready),
        settings.engines,
        settings.recorder,
        settings.analysis,
        settings.labels,
        link.stop,
        ready,
    )


if __name__ == "__main__":
    child.main("recorder", run)
