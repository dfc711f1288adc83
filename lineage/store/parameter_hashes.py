"""The hashes of bound values. They have a table of their own, so a gateway that makes none pays nothing for them."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from lineage.database import Transaction
from lineage.model.execution import Execution


def key(tx: Transaction) -> bytes:
    """The secret that all gateways of this store hash with."""
    return bytes(tx.value("SELECT secret FROM parameter_key"))


def save(tx: Transaction, base: int, executions: Iterable[Execution]) -> None:
    if rows := [(base | each.number, each.parameters_hash) for each in executions if each.parameters_hash]:
        tx.load("parameter_hashes", ("execution", "hash"), rows)


def load(tx: Transaction, ids: Collection[int]) -> dict[int, str]:
    return tx.mapping("SELECT execution, hash FROM parameter_hashes WHERE execution IN ?", list(ids))


def delete(tx: Transaction, ids: Collection[int]) -> None:
    if tx.value("SELECT 1 FROM parameter_hashes LIMIT 1"):
        tx.run("DELETE FROM parameter_hashes WHERE execution IN ?", list(ids))
