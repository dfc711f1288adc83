"""What is left of a removed record: enough to tell its own tenant that it existed."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate, pairwise

from lineage.database import Transaction, ident
from lineage.database.values import pack, unpack
from lineage.model.execution import Viewer

_BLOCK = 1 << 18  # the minted ids in so long a range share a row
_EXPIRED_A_STEP = 20_000


def sees(viewer: Viewer, tenant: int) -> bool:
    return viewer.tenants is None or tenant in map(ident, viewer.tenants)


def answer_name(answer_id: str) -> str:
    """The name under which an answer is marked when some of its statements are removed."""
    return f"answer_id={answer_id}"


def add(tx: Transaction, now: int, ids: Iterable[tuple[int, int]], names: Iterable[tuple[str, int]]) -> None:
    """Mark execution ids, and labels or engines' ids, as removed. Each comes with its tenant."""
    blocks: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    for key, tenant in ids:
        blocks[key // _BLOCK, tenant].append(key)
    rows = [(ident("name", name), tenant, now, b"") for name, tenant in set(names)]
    rows += [(ident("block", str(block)), tenant, now, _squeeze(keys)) for (block, tenant), keys in blocks.items()]
    numbered = [(key, *row) for key, row in enumerate(rows, _last(tx) + 1)]
    tx.load("tombstones", ("id", "name", "tenant", "at", "members"), numbered)


def covers(tx: Transaction, viewer: Viewer, key: int) -> bool:
    blocks = _visible(tx, viewer, ident("block", str(key // _BLOCK)))
    return any(key in accumulate(unpack(zlib.decompress(members))) for members in blocks)


def names(tx: Transaction, viewer: Viewer, name: str) -> bool:
    return bool(_visible(tx, viewer, ident("name", name)))


def expire(tx: Transaction, before: int, most: int | None) -> None:
    """Remove the oldest: those made before a time, and those beyond the newest `most`."""
    floor = 0 if most is None else _last(tx) - most
    oldest = tx.row("SELECT id, at FROM tombstones ORDER BY id LIMIT 1")
    if oldest and (oldest[0] <= floor or oldest[1] < before):
        tx.run(
            "DELETE FROM tombstones WHERE id < ? AND (id <= ? OR at < ?)", oldest[0] + _EXPIRED_A_STEP, floor, before
        )


def _squeeze(ids: list[int]) -> bytes:
    """The steps between a gateway's ids repeat, so they compress to a few bits each."""
    return zlib.compress(pack([later - earlier for earlier, later in pairwise([0, *sorted(ids)])]), 1)


def _visible(tx: Transaction, viewer: Viewer, name: int) -> list[bytes]:
    rows = tx.rows("SELECT tenant, members FROM tombstones WHERE name = ?", name)
    return [members for tenant, members in rows if sees(viewer, tenant)]


def _last(tx: Transaction) -> int:
    return tx.value("SELECT max(id) FROM tombstones") or 0
