"""The process that copies the journal from its buffer to the disk. It is the one that waits when the disk does."""

from __future__ import annotations

from contextlib import closing

from gateway.serve import child
from gateway.settings import Settings
from lineage.journal.buffer import Copier


def run(settings: Settings, link: child.Link) -> None:
    link.stand_by()
    with closing(Copier(settings.journal_directory, settings.journal)) as copier:
        link.ready()
        copier.run(link.stop)


if __name__ == "__main__":
    child.main("copier", run)
