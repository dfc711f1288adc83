"""Node ids, `type:name`, and the keys that stand for them in the tables."""

from __future__ import annotations

from functools import lru_cache
from zlib import crc32

from lineage.database import clean, ident
from lineage.model.names import dotted
from lineage_client.graph.ids import PUBLIC_TYPES, type_of

# A type's position here is part of each stored key, so a new type goes at the end.
# A `query` is a shape that reads. Impact lists those apart from its nodes.
TYPES = (*PUBLIC_TYPES, "query")

PASSING = ("question", "query")  # these grow with the traffic, so retention removes them

HASH_BITS = 59
_TABLE_BITS = 14
LONGEST_LABEL = 500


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


@lru_cache(maxsize=16384)
def key_of(node: str) -> int:
    """A hash, so that gateways agree on it unasked.

    Its top bits are the type, so that a type is one range of keys. A table's columns share the next ones, so
    that one statement's rows lie on few pages.
    """
    node_type, key = type_of(node), ident(node) % (1 << HASH_BITS)
    if node_type == "column":
        table = crc32(clean(node.rpartition(".")[0]).encode()) % (1 << _TABLE_BITS)
        key = table << HASH_BITS - _TABLE_BITS | key >> _TABLE_BITS
    return TYPES.index(node_type) << HASH_BITS | key


def key_range(node_type: str) -> tuple[int, int]:
    first = TYPES.index(node_type) << HASH_BITS
    return first, first + (1 << HASH_BITS) - 1


def type_at(key: int) -> str:
    return TYPES[key >> HASH_BITS]
