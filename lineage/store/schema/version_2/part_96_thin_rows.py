"""Lets new executions and versions leave out what can be worked out. The rows of version 1 stay valid as they are."""

from __future__ import annotations

from itertools import pairwise

from lineage.database import Transaction
from lineage.store.schema.version_2.frozen import encode, unpack

_CHANGES = """
ALTER TABLE executions ADD COLUMN literals TEXT NOT NULL DEFAULT '';

DROP INDEX versions_by_time;
CREATE INDEX versions_by_time ON versions (timeline, at, version) WHERE version & 15 = 0;
DROP INDEX versions_late;
CREATE INDEX versions_late ON versions (timeline, committed, unit) WHERE committed > 0 AND committed < at;
"""


def apply(tx: Transaction) -> None:
    tx.script(_CHANGES)
    after = -1
    while rows := tx.rows("SELECT id, executions FROM settlements WHERE id > ? ORDER BY id LIMIT 1000", after):
        updates = [(_steps(packed), key) for key, packed in rows]
        tx.many("UPDATE settlements SET executions = ? WHERE id = ?", updates)
        after = rows[-1][0]


def _steps(packed: bytes) -> bytes:
    ids = unpack(packed[: len(packed) // 8 * 8])
    return encode([later - earlier for earlier, later in pairwise([0, *ids])])
