"""Makes the ids of nodes, which have the form `type:name`."""

from __future__ import annotations

from lineage.database import clean, ident
from lineage.model.caching import cache_within
from lineage.model.names import dotted

LONGEST_LABEL = 500


@cache_within(1, lambda dataset, column: 2 * len(dataset + column))
def column_id(dataset: str, column: str) -> str:
    return f"column:{dataset}.{dotted(column)}"


def label_id(node_type: str, label: object) -> str | None:
    """The node that a label names. A long one is cut, so that its id fits in a URL, and told apart by a hash."""
    name = clean("" if label is None else str(label)).strip()
    if len(name) > LONGEST_LABEL:
        name = f"{name[:LONGEST_LABEL]}…#{short_hash(name)}"
    return f"{node_type}:{name}" if name else None


def short_hash(text: str) -> str:
    return f"{ident(text) % (1 << 32):08x}"
