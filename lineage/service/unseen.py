"""The blind spots that `check` and `unused` share: traffic of which the viewer is shown no record."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import structs

from lineage.model.check import BlindSpot
from lineage.model.execution import Viewer, timestamp
from lineage.store.graph.reader import Reader
from lineage.store.traffic import Traffic

_MOST_SHOWN = 100


def unseen_traffic(reader: Reader, viewer: Viewer, traffic: Traffic, pending: int) -> list[BlindSpot]:
    """A tenant is told of other tenants whether or not there are any, since that would tell it something."""
    spots = []
    if viewer.tenants is not None:
        spots.append(
            BlindSpot("other_tenants", "the statements of other tenants, and what only they use, are left out")
        )
    if traffic.observed_since(reader.tx) is None:
        spots.append(BlindSpot("no_statements", "no statement has been recorded"))
    if pending:
        spots.append(BlindSpot("pending", "some statements are not recorded yet"))
    if at := traffic.last_loss(reader.tx):
        spots.append(
            BlindSpot("unrecorded", f"some statements ran without being recorded, the latest at {timestamp(at)}")
        )
    return spots


def capped(spots: Iterable[BlindSpot]) -> tuple[list[BlindSpot], bool]:
    """The first of them, without repeats, and whether there are more."""
    distinct = list({structs.astuple(spot): spot for spot in spots}.values())
    return distinct[:_MOST_SHOWN], len(distinct) > _MOST_SHOWN
