"""Takes a forgotten person's question and notes off an open connection, whose next statement would store them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from lineage.model.erasure import is_user_id, person_key, without_free_text
from lineage.recording.postgres.connection import Connection
from lineage.session.settings import SettingsSnapshot


def forget(connection: Connection, person: int) -> bool:
    """Tells whether it was that person's connection."""
    identity, settings, transaction = connection.identity, connection.settings, connection.transaction
    if all(person_key(identity.opened.tenant, user_id) != person for user_id in _user_ids(connection)):
        return False
    identity.opened = replace(identity.opened, parameters=without_free_text(identity.opened.parameters))
    # Layers that are one object must stay one, since that is how an unchanged transaction is known.
    layers = settings.committed, settings.session, settings.current
    erased = {id(layer): without_free_text(layer) for layer in layers}
    settings.committed, settings.session, settings.current = (erased[id(layer)] for layer in layers)
    transaction.savepoints = [
        each._replace(settings=SettingsSnapshot(*map(without_free_text, each.settings)))
        for each in transaction.savepoints
    ]
    for sent in connection.running.values():
        sent.claims = [claims._replace(labels=without_free_text(claims.labels)) for claims in sent.claims]
    return True


def _user_ids(connection: Connection) -> Iterator[str]:
    settings = connection.settings
    for values in (
        *(connection.identity.opened.parameters, settings.committed, settings.session, settings.current),
        *(layer for savepoint in connection.transaction.savepoints for layer in savepoint.settings),
        *(claims.labels for sent in connection.running.values() for claims in sent.claims),
    ):
        yield from (value for name, value in values.items() if value and is_user_id(name))
