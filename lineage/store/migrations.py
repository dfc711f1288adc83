"""The schema's version, and the steps that bring an older store up to it."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.resources import files
from typing import NamedTuple

from lineage.database import Database, StoreError, StoreUnavailable, Transaction
from lineage.store import meta

log = logging.getLogger(__name__)

Migration = Callable[[Transaction], None]
Progress = Callable[[str], None]  # is told of each step before it begins, and stops the upgrade by raising

_QUIET_SECONDS = 1.0


class StoreOutdated(StoreUnavailable):
    """The store is an earlier release's, and this process leaves its upgrade to another."""


class _Step(NamedTuple):
    name: str
    run: Migration


@dataclass(frozen=True, slots=True)
class _Parts:
    """The migration that runs each part in a folder of `lineage.store.schema`, which says how parts are named."""

    package: str

    def __call__(self, tx: Transaction) -> None:
        for step in self.steps(tx):
            step.run(tx)

    def steps(self, tx: Transaction) -> list[_Step]:
        names = sorted(file.name for file in files(self.package).iterdir() if file.name.startswith("part_"))
        return [
            _Step(" ".join(name.partition(".")[0].split("_")[2:]), partial(self._run, name))
            for name in names
            if name.partition(".")[2] in ("py", "sql", f"{tx.engine}.sql")
        ]

    def _run(self, name: str, tx: Transaction) -> None:
        if name.endswith(".py"):
            import_module(f"{self.package}.{name.removesuffix('.py')}").apply(tx)
        else:
            tx.script((files(self.package) / name).read_text(encoding="utf-8"))


# Step N makes schema version N. A released step never changes: add another.
MIGRATIONS: tuple[Migration, ...] = (
    _Parts("lineage.store.schema.version_1"),
    _Parts("lineage.store.schema.version_2"),
)


def migrate(
    database: Database,
    migrations: Sequence[Migration] = MIGRATIONS,
    *,
    upgrade: bool = True,
    progress: Progress = lambda _: None,
) -> None:
    """Run the missing steps in one transaction. A store that is up to date is only read.

    Without `upgrade`, a new store is still created, and an earlier release's raises StoreOutdated.
    """
    with database.read() as tx:
        version = schema_version(tx, len(migrations))
    if version == len(migrations):
        return
    if version and not upgrade:
        raise StoreOutdated(f"the store has schema version {version}, and waits for a recorder to upgrade it")
    if version:
        progress("waiting for the store's lock, which another process may hold to upgrade it")
    with database.write() as tx:
        tx.lock()
        tx.take_time()
        version = schema_version(tx, len(migrations))  # another process may have come first
        if version == 0:
            tx.script("CREATE TABLE meta (name TEXT NOT NULL PRIMARY KEY, value BIGINT NOT NULL);")
            for migration in migrations:
                migration(tx)
        else:
            _upgrade(tx, migrations[version:], progress)
        meta.put(tx, "schema_version", len(migrations))


def _upgrade(tx: Transaction, migrations: Sequence[Migration], progress: Progress) -> None:
    steps: list[_Step] = []
    for each in migrations:
        steps += each.steps(tx) if isinstance(each, _Parts) else [_Step(each.__name__, each)]
    began = time.monotonic()
    for number, (name, run) in enumerate([*steps, _Step("saving", lambda _: None)], 1):
        progress(step := f"step {number} of {len(steps) + 1} ({name})")
        if time.monotonic() - began > _QUIET_SECONDS:  # As a warning, it also reaches the terminal of a command.
            log.warning("upgrading the store: %s", step)
        run(tx)


def schema_version(tx: Transaction, known: int) -> int:
    version = meta.get(tx, "schema_version") if tx.has_table("meta") else 0
    refuse_newer(version, known)
    return version


def refuse_newer(version: int, known: int = len(MIGRATIONS)) -> None:
    if version > known:
        raise StoreError(
            f"the store has schema version {version} and this release knows only up to {known}: upgrade lineage-gateway"
        )
