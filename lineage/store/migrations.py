"""The schema's version, and the steps that bring an older store up to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from importlib import import_module
from importlib.resources import files

from lineage.database import Database, StoreError, Transaction
from lineage.store import meta

Migration = Callable[[Transaction], None]


def _from_parts(package: str) -> Migration:
    """The migration that runs each part in a folder of `lineage.store.schema`, which says how parts are named."""

    def run(tx: Transaction) -> None:
        parts = [file for file in files(package).iterdir() if file.name.startswith("part_")]
        for part in sorted(parts, key=lambda file: file.name):
            name, _, suffix = part.name.partition(".")
            if suffix == "py":
                import_module(f"{package}.{name}").apply(tx)
            elif suffix in ("sql", f"{tx.engine}.sql"):
                tx.script(part.read_text(encoding="utf-8"))

    return run


# Step N makes schema version N. A released step never changes: add another.
MIGRATIONS: tuple[Migration, ...] = (
    _from_parts("lineage.store.schema.version_1"),
    _from_parts("lineage.store.schema.version_2"),
)


def migrate(database: Database, migrations: Sequence[Migration] = MIGRATIONS) -> None:
    """Run the missing steps in one transaction. A store that is up to date is only read."""
    with database.read() as tx:
        if schema_version(tx, len(migrations)) == len(migrations):
            return
    with database.write() as tx:
        tx.lock()
        version = schema_version(tx, len(migrations))  # another process may have come first
        if version == 0:
            tx.script("CREATE TABLE meta (name TEXT NOT NULL PRIMARY KEY, value BIGINT NOT NULL);")
        for step in migrations[version:]:
            step(tx)
        meta.put(tx, "schema_version", len(migrations))


def schema_version(tx: Transaction, known: int) -> int:
    version = meta.get(tx, "schema_version") if tx.has_table("meta") else 0
    refuse_newer(version, known)
    return version


def refuse_newer(version: int, known: int = len(MIGRATIONS)) -> None:
    if version > known:
        raise StoreError(
            f"the store has schema version {version} and this release knows only up to {known}: upgrade lineage-gateway"
        )
