"""Takes a person's questions and notes out of what recorders have saved of open connections.

A running recorder does the same in its memory. This is for the gateway that is stopped, or whose connection is idle.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from lineage.database import Transaction, decode, encode
from lineage.model.erasure import is_user_id, without_free_text

_CONNECTIONS = b"postgres/", b"postgres0"  # the range of their names; Trino's queries are saved without labels


def erase(tx: Transaction, tenant: str, user_id: str) -> None:
    for key, value in tx.rows("SELECT id, value FROM recorder_state WHERE name >= ? AND name < ?", *_CONNECTIONS):
        saved = decode(value)
        if saved["opened"]["tenant"] == tenant and user_id in _user_ids(saved):
            for statement in saved["running"]:  # A SET that is under way is saved with its value.
                statement["runs"], statement["parameters"] = statement["statement"], None
            tx.run("UPDATE recorder_state SET value = ? WHERE id = ?", encode(_without_texts(saved)), key)


def _user_ids(saved: Any) -> Iterator[str]:
    """Labels stand in the startup parameters, in each layer of settings, in savepoints and in running statements."""
    if isinstance(saved, dict):
        yield from (value.strip() for name, value in saved.items() if is_user_id(name) and isinstance(value, str))
    for part in saved.values() if isinstance(saved, dict) else saved if isinstance(saved, list) else ():
        yield from _user_ids(part)


def _without_texts(saved: Any) -> Any:
    if isinstance(saved, dict):
        return {name: _without_texts(part) for name, part in without_free_text(saved).items()}
    return [*map(_without_texts, saved)] if isinstance(saved, list) else saved
