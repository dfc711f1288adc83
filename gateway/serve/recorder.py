"""The recorder process: from the journal to the store. It also tells the relay which databases have stamps."""

from __future__ import annotations

import gc
from contextlib import suppress
from functools import partial

from gateway.serve import child
from gateway.settings import Settings
from gateway.wiring import open_store
from lineage.journal.files import status_of
from lineage.recording import recorder
from lineage.stamps.watcher import Watcher
from lineage.store import StoreUnavailable


def run(settings: Settings, link: child.Link) -> None:
    with suppress(StoreUnavailable):  # The recorder waits for a store that is away. Any other fault is reported.
        open_store(settings).close()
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
        partial(open_store, settings),
        settings.engines,
        settings.recorder,
        settings.analysis,
        settings.labels,
        link.stop,
        ready,
    )


if __name__ == "__main__":
    child.main("recorder", run)
