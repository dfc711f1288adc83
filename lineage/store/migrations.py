"""The schema's version, and the steps that bring an older store up to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib.resources import files

from lineage.database import Database, StoreError, Transaction
from lineage.graph import tables as graph_tables
from lineage.store import meta

Migration = Callable[[Transaction], None]


def _create(tx: Transaction) -> None:
    tx.script(files("lineage.store").joinpath("schema.sql").read_text(encoding="utf-8"))
    graph_tables.create(tx)


# Step N makes schema version N. A released step never changes: add another.
MIGRATIONS: tuple[Migration, ...] = (_create,)


def migrate(database: Database, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Run the missing steps in one transaction. A store that is up to date is only read."""
    with database.read() as tx:
        if _version(tx, len(migrations)) == len(migrations):
            return
    with database.write() as tx:
        tx.lock()
        version = _version(tx, len(migrations))  # another process may have come first
        if version == 0:
            tx.script("CREATE TABLE meta (name TEXT NOT NULL PRIMARY KEY, value BIGINT NOT NULL);")
        for step in migrations[version:]:
            step(tx)
        meta.put(tx, "schema_version", len(migrations))


def _version(tx: Transaction, known: int) -> int:
    version = meta.get(tx, "schema_version") if tx.has_table("meta") else 0
    refuse_newer(version, known)
    return version


def refuse_newer(version: int, known: int = len(MIGRATIONS)) -> None:
    if version > known:
        raise StoreError(
            f"the store has schema version {version} and this release knows only up to {known}: upgrade lineage-gateway"
        )
