"""What a store is like, found out without creating or upgrading it."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from lineage.database import Transaction
from lineage.database.postgres import SCHEMA
from lineage.store.migrations import MIGRATIONS, schema_version
from lineage.store.store import database_at, file_of

_MAY_WRITE = """
SELECT current_setting('transaction_read_only') = 'off' AND coalesce(
  (SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = ?),
  has_database_privilege(current_database(), 'CREATE'))
"""


@dataclass(frozen=True, slots=True)
class StoreState:
    version: int  # of its schema; 0 if there is no store yet
    writable: bool
    newest_version: int = len(MIGRATIONS)


def inspect_store(location: str) -> StoreState:
    """Raises StoreError if the store cannot be read, or is of a later release."""
    file = file_of(location)
    if file and not file.exists():
        return StoreState(0, may_write(file))
    with closing(database_at(location)) as database:
        with database.read() as tx:
            version = schema_version(tx, len(MIGRATIONS))
        if file:
            return StoreState(version, may_write(file) and may_write(file.parent))
        with database.write() as tx:  # A reading transaction would always say that it is read-only.
            return StoreState(version, _may_write_schema(tx))


def nearest_existing(path: Path) -> Path:
    path = path.absolute()
    return next(each for each in (path, *path.parents) if os.path.exists(each))


def may_write(path: Path) -> bool:
    """Whether this user could change the path, or else make it."""
    found = nearest_existing(path)
    return os.access(found, os.W_OK) and (found == path.absolute() or found.is_dir())


def _may_write_schema(tx: Transaction) -> bool:
    return bool(tx.value(_MAY_WRITE, SCHEMA))
