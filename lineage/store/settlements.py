"""Lists of executions in the order in which their outcomes became final. Exports and retention both follow them.

Each settlement belongs to one tenant and has an estimate of its records' bytes, so that retention can tell who uses the
store, and take from that tenant alone. `holds_versions` is explained in `retention`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from lineage.database import Transaction, encode, ident
from lineage.database.values import pack_ids, unpack_ids
from lineage.model.execution import Execution, Viewer
from lineage.store import shapes
from lineage.store.gateways import Gateway

BUCKET_BITS = 16  # 66 ms. A list sorts one bucket at a time.
MIXED = 0  # the tenant of the settlements that schema version 1 made, which hold any tenant's records

_MOST_EXECUTIONS = 500
_MOST_BYTES = 250_000
# With their index entries.
_SETTLEMENT_BYTES, _EXECUTION_BYTES, _GROUP_BYTES, _VALUE_BYTES = 130, 60, 170, 150
_FIRST_BUCKETS = "SELECT id, (SELECT min(bucket) FROM execution_groups WHERE {0} = {0}s.id) FROM {0}s WHERE id IN ?"
_ADD_SIZE = (
    "INSERT INTO tenant_sizes VALUES (?, ?, ?) ON CONFLICT (tenant) DO UPDATE SET size = tenant_sizes.size"
    " + excluded.size, removed_until = greatest(tenant_sizes.removed_until, excluded.removed_until)"
)


class Settlement(NamedTuple):
    id: int
    tenant: int
    at: int
    size: int
    holds_versions: int
    executions: tuple[int, ...]


def save(
    tx: Transaction,
    gateway: Gateway,
    executions: Sequence[Execution],
    text_sizes: Sequence[int],
    contexts: Mapping[str, int],
) -> None:
    """For those of the executions that are settled. They have been saved, and `contexts` has the ids by key."""
    sizes = {each: size + _EXECUTION_BYTES for each, size in zip(executions, text_sizes, strict=True) if each.settled}
    if not sizes:
        return
    _charge_shared_rows(tx, sizes, contexts)
    rows, base, added = [], gateway.base, Counter[int]()
    for some in (piece for own in _by_tenant(sizes) for piece in _in_pieces(own, sizes)):
        gateway.settled += len(some)
        tenant, size = ident(some[0].context.tenant), _SETTLEMENT_BYTES + sum(map(sizes.__getitem__, some))
        snapshot = min([each.snapshot or each.started for each in some])
        ids = pack_ids([base | each.number for each in some])
        rows.append((base | gateway.settled, some[-1].settled, snapshot, ids, tenant, size))
        added[tenant] += size
    tx.many("INSERT INTO settlements VALUES (?, ?, ?, ?, ?, ?, 0)", rows)
    tx.many(_ADD_SIZE, [(tenant, size, 0) for tenant, size in added.items()])


def _charge_shared_rows(tx: Transaction, sizes: dict[Execution, int], contexts: Mapping[str, int]) -> None:
    """A group, a context or a shape counts for the first execution that uses it."""
    groups = {(each.context.key, each.shape, each.started >> BUCKET_BITS): each for each in reversed(sizes)}
    for execution in groups.values():
        sizes[execution] += _GROUP_BYTES
    latest_first = sorted(groups.values(), key=lambda each: -each.started)
    for user in _first_users(tx, "context", {contexts[each.context.key]: each for each in latest_first}):
        sizes[user] += _VALUE_BYTES + sum(map(len, user.context.labels.values()))
    for user in _first_users(tx, "shape", {shapes.id_of(each.shape): each for each in latest_first}):
        sizes[user] += _VALUE_BYTES + len(encode(user.shape))


def _first_users(tx: Transaction, column: str, users: Mapping[int, Execution]) -> list[Execution]:
    rows = tx.rows(_FIRST_BUCKETS.format(column), list(users))
    return [users[key] for key, bucket in rows if bucket == users[key].started >> BUCKET_BITS]


def _by_tenant(settled: Iterable[Execution]) -> Iterator[list[Execution]]:
    """A statement that creates, drops or renames keeps its place among those of other tenants."""
    for _, stretch in groupby(settled, lambda each: each.context.tenant if each.shape.changes else None):
        by_tenant: defaultdict[str, list[Execution]] = defaultdict(list)
        for execution in stretch:
            by_tenant[execution.context.tenant].append(execution)
        yield from by_tenant.values()


def _in_pieces(settled: list[Execution], sizes: Mapping[Execution, int]) -> Iterator[list[Execution]]:
    """Retention removes a whole settlement at a time, so none may be large."""
    for start in range(0, len(settled), _MOST_EXECUTIONS):
        some = settled[start : start + _MOST_EXECUTIONS]
        if len(some) > 1 and sum(map(sizes.__getitem__, some)) > _MOST_BYTES:
            yield from _in_pieces(some[: len(some) // 2], sizes)
            yield from _in_pieces(some[len(some) // 2 :], sizes)
        else:
            yield some


def select(tx: Transaction, condition: str, *parameters: int) -> Iterator[Settlement]:
    """The first few that meet a condition, which ends in its ORDER BY."""
    sql = f"SELECT id, tenant, at, size, holds_versions, executions FROM settlements WHERE {condition} LIMIT 200"
    return (Settlement._make((*fields, unpack_ids(packed))) for *fields, packed in tx.rows(sql, *parameters))


def remove(tx: Transaction, settlements: Sequence[Settlement]) -> None:
    tx.run("DELETE FROM settlements WHERE id IN ?", [each.id for each in settlements])
    tx.many(_ADD_SIZE, [(each.tenant, -each.size, each.at + 1) for each in settlements])


def tenant_sizes(tx: Transaction) -> dict[int, int]:
    """The estimated bytes of each tenant that has records."""
    return tx.mapping("SELECT tenant, size FROM tenant_sizes WHERE size > 0")


def removed_until(tx: Transaction, viewer: Viewer) -> int:
    """From this time on, retention has removed none of the viewer's records. Other tenants may have older ones."""
    sql = "SELECT max(removed_until) FROM tenant_sizes"
    if viewer.tenants is None:
        return tx.value(sql) or 0
    return tx.value(f"{sql} WHERE tenant IN ?", [MIXED, *map(ident, viewer.tenants)]) or 0
