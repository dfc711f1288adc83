"""The few numbers that belong to the store as a whole."""

from __future__ import annotations

from lineage.database import Transaction


def get(tx: Transaction, name: str) -> int:
    return tx.value("SELECT value FROM meta WHERE name = ?", name) or 0


def put(tx: Transaction, name: str, value: int) -> None:
    tx.run("INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, value)
