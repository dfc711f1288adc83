"""What alerts need of the store: the accesses of a batch of statements, and a safe place for gathered repeats."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial

from lineage.database import ident
from lineage.model.execution import Execution
from lineage.store.flows import tags
from lineage.store.flows.accesses import Contact, accesses_of, contacts_of
from lineage.store.store import Store


def accesses_to_tag(store: Store, tag: str, executions: Sequence[Execution]) -> list[list[Contact]]:
    """For each statement, those by which it returned or copied values that have the tag."""
    with store.database.read() as tx:
        tx.follow_indexes()
        contacts = cache(partial(contacts_of, tags.spread_into_statements(tx, store.graph_settings, executions)))
    return [
        [
            access
            for access in accesses_of([c for c in contacts(each.shape) if c.holding.origin.has_tag(tag)], each)
            if access.how != "used"
        ]
        for each in executions
    ]


def is_declared(store: Store, tag: str) -> bool:
    with store.database.read() as tx:
        return any(origin.has_tag(tag) for origin in tags.declared(tx, store.graph_settings))


def load_repeats(store: Store, name: str, journal_id: str) -> bytes | None:
    with store.database.read() as tx:
        body: bytes | None = tx.value("SELECT body FROM alert_repeats WHERE id = ?", ident(name, journal_id))
        return body


def save_repeats(store: Store, name: str, journal_id: str, body: bytes) -> None:
    with store.database.write() as tx:
        sql = "INSERT INTO alert_repeats VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
        tx.run(sql, ident(name, journal_id), body)
