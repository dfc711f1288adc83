"""Version numbers that are left out, because a store that went back in time may have given them out before."""

from __future__ import annotations

from typing import NamedTuple

from lineage.database import Transaction
from lineage.store import meta
from lineage.store.versions.model import Version

_FEWEST = 1000
_MARGIN = 10  # for the losses of other gateways, which may be counted only after this one has written again


class Skip(NamedTuple):
    numbers: int = 0
    after: int = 0  # They follow a dataset's head if that is no later than this.

    def next_number(self, head: Version) -> int:
        return head.number + 1 + (self.numbers if head.at <= self.after else 0)

    def explains(self, missing: range, *, is_partly_swept: bool) -> bool:
        """Whether a run of missing version numbers may be one that was left out."""
        return len(missing) <= self.numbers and (is_partly_swept or len(missing) % _FEWEST == 0)


def load(tx: Transaction) -> Skip:
    found = tx.mapping("SELECT name, value FROM meta WHERE name IN ('skipped_versions', 'skipped_after')")
    return Skip(found.get("skipped_versions", 0), found.get("skipped_after", 0))


def add(tx: Transaction, lost_statements: int) -> None:
    """Nobody knows which datasets they wrote. The count is rounded up, since any tenant can see the step."""
    numbers = _FEWEST
    while numbers < lost_statements * _MARGIN:
        numbers *= 10
    latest = tx.row("SELECT (SELECT max(watermark) FROM gateways), (SELECT max(at) FROM settlements)") or ()
    meta.put(tx, "skipped_versions", load(tx).numbers + numbers)
    meta.put(tx, "skipped_after", max(at or 0 for at in latest))
