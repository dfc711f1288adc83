"""The hashes of statements' bound values, and the random key from which every gateway of the store makes them."""

from __future__ import annotations

import secrets

from lineage.database import Transaction

_TABLES = """
CREATE TABLE parameter_hashes (execution INTEGER PRIMARY KEY, hash TEXT NOT NULL);
CREATE TABLE parameter_key (secret BYTEA NOT NULL);
"""


def apply(tx: Transaction) -> None:
    tx.script(_TABLES)
    tx.run("INSERT INTO parameter_key VALUES (?)", secrets.token_bytes(32))
