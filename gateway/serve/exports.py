"""What the export processes share. Each export has its own, so that none can slow another down."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gateway.serve import child
from gateway.settings import Settings
from gateway.wiring import open_store
from lineage.export.follower import Follower, Sink
from lineage.journal import journal_status


def main(name: str, open_sink: Callable[[Settings, str], Sink]) -> None:
    """`open_sink` takes the settings and the journal's id."""

    def followers(settings: Settings, journal_id: str) -> list[Follower]:
        store = partial(open_store, settings, upgrade=False)
        return [Follower(name, journal_id, store, partial(open_sink, settings, journal_id))]

    run_followers(name, followers)


def run_followers(name: str, followers: Callable[[Settings, str], Sequence[Follower]]) -> None:
    def run(settings: Settings, link: child.Link) -> None:
        link.stand_by()
        link.may_accept.wait()  # By then the recorder has created the store.
        while (journal := journal_status(settings.journal_directory)) is None:  # The relay process creates it.
            if link.stop.wait(0.05):
                return
        link.ready()
        found = followers(settings, journal.id)
        with ThreadPoolExecutor(len(found)) as threads:
            list(threads.map(lambda follower: follower.run(link.stop), found))

    child.main(name, run)
