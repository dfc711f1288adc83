"""A session as the store keeps it for a restarted recorder. The layout is part of the store's format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import orjson

from lineage import sqltext
from lineage.capture import Opened
from lineage.labels import Claims
from lineage.model.execution import Execution, Json
from lineage.recording.ledger import Ledger
from lineage.recording.postgres import effects
from lineage.recording.postgres.identity import Identity
from lineage.recording.postgres.sent import Sent
from lineage.recording.postgres.session import Session
from lineage.recording.postgres.transaction import Cursor, Savepoint
from lineage.recording.postgres.variables import Variables


def dump(session: Session) -> bytes:
    """The transaction's finished statements are left out: the store has them, under its `unit`."""
    transaction, variables = session.transaction, session.variables
    return orjson.dumps(
        {
            "opened": session.identity.opened,
            "default_path": session.identity.default_path,
            "reported": session.reported,
            "state_lost": session.state_lost,
            "variables": [variables.committed, variables.session, variables.current],
            "running": [_dump_sent(sent) for sent in session.running.values()],
            "transaction": [transaction.unit, transaction.snapshot, transaction.explicit, transaction.failed],
            "savepoints": [list(savepoint) for savepoint in transaction.savepoints],
            "cursors": {name: [cursor.execution.number, cursor.hold] for name, cursor in transaction.cursors.items()},
        }
    )


def load(
    ledger: Ledger, key: str, data: bytes, unsettled: Mapping[int, Execution], units: Mapping[int, Sequence[Execution]]
) -> Session | None:
    """None if the session's upstream is no longer configured."""
    saved = orjson.loads(data)
    opened = Opened(**saved["opened"])
    if opened.upstream not in ledger.upstreams:
        return None
    committed, kept, current = saved["variables"]
    variables = Variables(committed)
    if kept != committed or current != committed:
        variables.restore((kept, current))
    identity = Identity(ledger, opened, variables, saved["default_path"])
    session = Session(ledger, identity, variables, ledger.resolver.session(key, opened.upstream))
    session.reported, session.state_lost = saved["reported"], saved["state_lost"]
    session.running = {each["number"]: _load_sent(each, unsettled, session.backslash) for each in saved["running"]}
    transaction = session.transaction
    transaction.unit, transaction.snapshot, transaction.explicit, transaction.failed = saved["transaction"]
    transaction.pending = [
        execution
        for execution in units.get(transaction.unit, ())
        if execution.number not in session.running and execution.transaction == "open"
    ]
    transaction.savepoints = [
        Savepoint(name, number, (a, b), mark) for name, number, (a, b), mark in saved["savepoints"]
    ]
    transaction.cursors = {
        name: Cursor(unsettled[number], hold)
        for name, (number, hold) in saved["cursors"].items()
        if number in unsettled
    }
    return session


def _dump_sent(sent: Sent) -> Json:
    """Literals are kept only where they give a setting its value."""
    return {
        "number": sent.number,
        "started": sent.started,
        "statement": sent.statement.form.neutral,
        "runs": sent.runs.sql if effects.changes_settings(sent) else sent.runs.form.neutral,
        "claims": [[claims.labels, claims.errors, claims.client] for claims in sent.claims],
        "unread": sent.unread,
        "parameters": sent.parameters,
        "stamps": sent.stamps,
        "offset": sent.offset,
    }


def _load_sent(saved: Json, unsettled: Mapping[int, Execution], backslash: bool) -> Sent:
    sent = Sent.prepared(saved["number"], saved["started"], saved["statement"], backslash)
    sent.runs = next(iter(sqltext.statements(saved["runs"], "postgres", backslash)), sent.runs)
    sent.claims = [Claims(labels, tuple(errors), client) for labels, errors, client in saved["claims"]]
    sent.unread = saved["unread"] and tuple(saved["unread"])
    sent.parameters, sent.stamps, sent.offset = saved["parameters"], saved["stamps"], saved["offset"]
    sent.execution = unsettled.get(sent.number)
    return sent
