"""A connection as the store keeps it for a restarted recorder. These classes are part of the store's format."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from lineage import sqltext
from lineage.capture import Opened
from lineage.labels import Claims
from lineage.model.execution import Execution
from lineage.model.lineage import Gap
from lineage.recording.batch_builder import BatchBuilder
from lineage.recording.postgres.connection import Connection
from lineage.recording.postgres.identity import Identity, SessionDefaults
from lineage.recording.postgres.sent import SentStatement
from lineage.recording.postgres.transaction import Cursor, Savepoint, Transaction
from lineage.session.settings import SessionSettings, SettingsSnapshot, SettingValues, changes_settings


class _SavedSettings(NamedTuple):
    committed: SettingValues
    session: SettingValues
    current: SettingValues


class _SavedTransaction(NamedTuple):
    """Its finished statements are left out: the store has them, under its `unit`."""

    unit: int
    snapshot: int
    explicit: bool
    failed: bool


class _SavedCursor(NamedTuple):
    opened_by: int  # a statement's number
    hold: bool


class _SavedClaims(NamedTuple):
    labels: dict[str, str]
    errors: tuple[str, ...]
    client: dict[str, Any]


class _SavedStatement(msgspec.Struct):
    number: int
    started: int
    statement: str  # without its literals
    runs: str  # likewise, unless they give a setting its value
    claims: list[_SavedClaims]
    unread: tuple[str, str] | None  # a gap's code and detail
    parameters: SettingValues | None
    stamps: list[str] | None
    offset: int


class _SavedConnection(msgspec.Struct):
    opened: Opened
    default_path: tuple[str, ...]
    reported: dict[str, str]
    state_lost: bool
    settings: _SavedSettings = msgspec.field(name="variables")
    running: list[_SavedStatement]
    transaction: _SavedTransaction
    savepoints: list[Savepoint]
    cursors: dict[str, _SavedCursor]
    other_defaults: dict[str, str] = {}
    when_ready: SettingValues = {}


def dump(connection: Connection) -> bytes:
    transaction, settings = connection.transaction, connection.settings
    saved = _SavedConnection(
        connection.identity.opened,
        connection.identity.defaults.search_path,
        connection.identity.reported,
        connection.state_lost,
        _SavedSettings(settings.committed, settings.session, settings.current),
        [_dump_statement(sent) for sent in connection.running.values()],
        _SavedTransaction(transaction.unit, transaction.snapshot, transaction.explicit, transaction.failed),
        transaction.savepoints,
        {name: _SavedCursor(cursor.execution.number, cursor.hold) for name, cursor in transaction.cursors.items()},
        connection.identity.defaults.others,
        connection.identity.when_ready,
    )
    return msgspec.json.encode(saved)


def load(
    builder: BatchBuilder,
    key: str,
    data: bytes,
    unsettled: Mapping[int, Execution],
    units: Mapping[int, Sequence[Execution]],
) -> Connection | None:
    """None if its upstream is no longer configured. `units` holds the unsettled executions by transaction."""
    saved = msgspec.json.decode(data, type=_SavedConnection)
    if saved.opened.upstream not in builder.upstreams:
        return None
    settings = _load_settings(saved.settings)
    identity = Identity(builder, saved.opened, settings, SessionDefaults(saved.default_path, saved.other_defaults))
    connection = Connection(builder, identity, settings, builder.catalogs.session(key, saved.opened.upstream))
    identity.report(saved.reported)
    identity.when_ready, connection.state_lost = saved.when_ready, saved.state_lost
    connection.running = {each.number: _load_statement(each, unsettled, identity.backslash) for each in saved.running}
    _restore_transaction(connection.transaction, saved, unsettled, units.get(saved.transaction.unit, ()))
    return connection


def _load_settings(saved: _SavedSettings) -> SessionSettings:
    settings = SessionSettings(saved.committed)
    if saved.session != saved.committed or saved.current != saved.committed:  # Otherwise all three are one object.
        settings.restore(SettingsSnapshot(saved.session, saved.current))
    return settings


def _restore_transaction(
    transaction: Transaction, saved: _SavedConnection, unsettled: Mapping[int, Execution], own: Sequence[Execution]
) -> None:
    transaction.unit, transaction.snapshot, transaction.explicit, transaction.failed = saved.transaction
    running = {each.number for each in saved.running}
    transaction.pending = [each for each in own if each.number not in running and each.transaction == "open"]
    transaction.savepoints = saved.savepoints
    transaction.cursors = {
        name: Cursor(unsettled[cursor.opened_by], cursor.hold)
        for name, cursor in saved.cursors.items()
        if cursor.opened_by in unsettled
    }


def _dump_statement(sent: SentStatement) -> _SavedStatement:
    return _SavedStatement(
        sent.number,
        sent.started,
        sent.statement.form.neutral,
        sent.runs.sql if changes_settings(sent.runs.command) else sent.runs.form.neutral,
        [_SavedClaims(claims.labels, claims.errors, claims.client) for claims in sent.claims],
        (sent.unread.code, sent.unread.detail) if sent.unread else None,
        sent.parameters,
        sent.stamps,
        sent.offset,
    )


def _load_statement(saved: _SavedStatement, unsettled: Mapping[int, Execution], backslash: bool) -> SentStatement:
    sent = SentStatement.prepared(saved.number, saved.started, saved.statement, backslash)
    sent.runs = next(iter(sqltext.statements(saved.runs, "postgres", backslash)), sent.runs)
    sent.claims = [Claims(claims.labels, claims.errors, claims.client) for claims in saved.claims]
    sent.unread = Gap(*saved.unread) if saved.unread else None
    sent.parameters, sent.stamps, sent.offset = saved.parameters, saved.stamps, saved.offset
    sent.execution = unsettled.get(sent.number)
    sent.parameters_hash = sent.execution.parameters_hash if sent.execution else None
    return sent
