"""What the store knows of each gateway: how far it has written, its recorder's state and its counters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from lineage.database import StoreError, Transaction, ident
from lineage.model.execution import CATALOG_PARTIAL, Loss

# Gateways make ids without asking each other: the low 48 bits of an id are a number that the gateway chose, and the
# bits above them are the gateway's own id.
NUMBER_BITS = 48
NUMBER_MASK = (1 << NUMBER_BITS) - 1
_MOST_GATEWAYS = (1 << 63 - NUMBER_BITS) - 1
SECOND = 1_000_000
LIVE = 5 * SECOND  # other gateways' commits do not wait for one that has not written for so long
SILENCE = 10 * SECOND  # and after so long it is taken for dead


@dataclass(slots=True)
class Gateway:
    id: int
    journal: str
    position: int  # the store holds its journal up to here
    settled: int  # how many of its statements have a final outcome
    group_count: int  # how many execution groups it has made
    watermark: int  # it will settle nothing more with an earlier time
    seen: int  # when it last wrote
    batch: int  # a digest of its last batch, by which a retry is known

    @property
    def base(self) -> int:
        """Gives a store-wide id when one of the gateway's own numbers is or-ed with it."""
        return self.id << NUMBER_BITS


def find(tx: Transaction, journal: str) -> Gateway | None:
    row = tx.row(
        "SELECT id, journal, position, settled, group_count, watermark, seen, batch FROM gateways WHERE journal = ?",
        journal,
    )
    return Gateway(*row) if row else None


def enrol(tx: Transaction, journal: str) -> Gateway:
    """The journal's gateway, made if it is new. The caller holds the lock."""
    while (gateway := find(tx, journal)) is None:
        last = tx.value("SELECT max(id) FROM gateways") or 0
        if last >= _MOST_GATEWAYS:
            raise StoreError(f"the store already holds {last} journals, which is its limit: reuse a data directory")
        tx.run("INSERT INTO gateways (id, journal) VALUES (?, ?)", last + 1, journal)
    return gateway


def save(tx: Transaction, gateway: Gateway) -> None:
    tx.run(
        "UPDATE gateways SET position = ?, settled = ?, group_count = ?, watermark = ?, seen = ?, batch = ?"
        " WHERE id = ?",
        *(
            gateway.position,
            gateway.settled,
            gateway.group_count,
            gateway.watermark,
            gateway.seen,
            gateway.batch,
            gateway.id,
        ),
    )


def load_state(tx: Transaction, gateway: Gateway) -> dict[str, bytes]:
    rows = tx.rows("SELECT name, value FROM recorder_state WHERE gateway = ?", gateway.id)
    return {name.decode(errors="surrogatepass"): value for name, value in rows}


def save_state(tx: Transaction, gateway: Gateway, state: Mapping[str, bytes | None]) -> None:
    names = {name.encode(errors="surrogatepass"): value for name, value in state.items()}
    deleted, kept = [], []
    for name, value in names.items():
        key = ident(gateway.journal, name.hex())
        if value is None:
            deleted.append((key,))
        else:
            kept.append((key, gateway.id, name, value))
    tx.many("DELETE FROM recorder_state WHERE id = ?", deleted)
    upsert = "INSERT INTO recorder_state VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET value = excluded.value"
    tx.many(upsert, kept)


def is_catalog_partial(tx: Transaction) -> bool:
    """Of the gateways that wrote last. One that went away long before the others has left the rest to them."""
    journals = tx.column("SELECT journal FROM gateways WHERE seen >= (SELECT max(seen) FROM gateways) - ?", SILENCE)
    keys = [ident(journal, CATALOG_PARTIAL.encode().hex()) for journal in journals]
    return bool(keys and tx.value("SELECT 1 FROM recorder_state WHERE id IN ? LIMIT 1", keys))


def count(tx: Transaction, gateway_id: int, increments: Mapping[str, int]) -> None:
    tx.many(
        "INSERT INTO counters VALUES (?, ?, ?)"
        " ON CONFLICT (gateway, name) DO UPDATE SET value = counters.value + excluded.value",
        [(gateway_id, name, value) for name, value in increments.items() if value],
    )


def counters(tx: Transaction, journal: str) -> dict[str, int]:
    sums = tx.mapping("SELECT name, value FROM counters JOIN gateways g ON g.id = gateway WHERE journal = ?", journal)
    return {"recorded": 0, "gaps": 0, "removed": 0, **sums}


def save_losses(tx: Transaction, gateway: Gateway, losses: Sequence[Loss], since: int) -> None:
    rows = [(gateway.id, min(since, loss.at), loss.at, loss.statements, loss.reason) for loss in losses]
    tx.many("INSERT INTO losses (gateway, since, at, statements, reason) VALUES (?, ?, ?, ?, ?)", rows)
    count(tx, gateway.id, {"gaps": sum(loss.statements for loss in losses)})


def any_loss(tx: Transaction, since: int, until: int) -> bool:
    """Whether any gateway may have relayed a statement in this period without recording it."""
    return bool(tx.value("SELECT 1 FROM losses WHERE at >= ? AND since <= ? LIMIT 1", since, until))


def losses(tx: Transaction, journal: str, limit: int) -> list[Loss]:
    rows = tx.rows(
        "SELECT at, statements, reason FROM losses JOIN gateways g ON g.id = gateway"
        " WHERE journal = ? ORDER BY at DESC LIMIT ?",
        journal,
        limit,
    )
    return [Loss(*row) for row in rows]
