"""One SQL text for SQLite and PostgreSQL. The store, the versions and the graph are written against this."""

from lineage.database.base import Database, Row, StoreError, StoreUnavailable, StoreWentBack, Transaction
from lineage.database.values import clean, decode, encode, ident

__all__ = [
    "Database",
    "Row",
    "StoreError",
    "StoreUnavailable",
    "StoreWentBack",
    "Transaction",
    "clean",
    "decode",
    "encode",
    "ident",
]
