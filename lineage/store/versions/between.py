"""The statements that took a dataset from one version to a later one."""

from __future__ import annotations

from typing import NamedTuple

from lineage.model.execution import Execution, Viewer
from lineage.store import executions, lookup
from lineage.store.versions.commits import effects_of
from lineage.store.versions.history import History
from lineage.store.versions.model import Version

# The ids of a transaction's statements lie between those of its first and last, among other connections' ids.
_OF_TRANSACTION = f"""
SELECT e.id FROM executions e CROSS JOIN execution_groups grp
WHERE e.id BETWEEN ? AND ? AND {executions.UNIT} = ? AND e.outcome = 'committed'
  AND grp.id = e.group_id AND grp.kind = 'write'
ORDER BY e.id DESC LIMIT ?
"""
_EXAMINED = 1000  # writes of one transaction


class VersionWrite(NamedTuple):
    version: int
    committed: int
    query_id: str
    execution: Execution | None  # None once retention has removed its record


class Between(NamedTuple):
    writes: list[VersionWrite]  # the newest first
    truncated: bool


def writes_between(history: History, viewer: Viewer, dataset: str, older: int, newer: int, limit: int) -> Between:
    versions = [version for version in history.newest(dataset, newer, limit) if version.number > older]
    found = Between([], truncated=len(versions) < newer - older)
    for version in versions:
        writes, truncated = _writes_of(history, viewer, version)
        found = Between([*found.writes, *writes], found.truncated or truncated)
    return Between(found.writes[:limit], found.truncated or len(found.writes) > limit)


def _writes_of(history: History, viewer: Viewer, version: Version) -> Between:
    """A version knows its first and its last writer. These may have named a partition's parent, or a former name."""
    tx = history.timelines.tx
    last = lookup.find(tx, viewer, version.query_id)
    if not isinstance(last, lookup.Found):
        return Between([VersionWrite(version.number, version.committed, version.query_id, None)], truncated=False)
    ids = tx.column(_OF_TRANSACTION, version.writer, last.stored.id - 1, version.unit, _EXAMINED)
    names = {version.dataset, *(write.dataset for write in last.stored.execution.shape.lineage.writes)}
    earlier = [
        stored
        for stored in executions.load(tx, ids)
        if stored.id == version.writer or any(each.dataset in names for each in effects_of(stored.execution.shape))
    ]
    writes = [
        VersionWrite(version.number, version.committed, stored.query_id, stored.execution)
        for stored in (last.stored, *earlier)
    ]
    return Between(writes, truncated=len(ids) == _EXAMINED)
