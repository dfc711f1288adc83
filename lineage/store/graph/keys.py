"""The numbers that stand for nodes in the graph's tables."""

from __future__ import annotations

from zlib import crc32

from lineage.database import clean, ident
from lineage.model.caching import cache_within
from lineage_client.graph.ids import type_of

# A type's number is part of every stored key, so it never changes. A new type takes the next number, up to 15.
TYPE_NUMBERS = {
    "dataset": 0,
    "derivation": 1,
    "source": 2,
    "entity": 3,
    "dashboard": 4,
    "model": 5,
    "feature_view": 6,
    "agent": 7,
    "question": 8,
    "column": 9,
    "query": 10,
    "routine": 11,
    "test": 12,
    "definition": 13,
    "read_set": 14,
}
_TYPES_BY_NUMBER = {number: node_type for node_type, number in TYPE_NUMBERS.items()}

HASH_BITS = 59
_TABLE_BITS = 14


@cache_within(2, len)
def key_of(node: str) -> int:
    """A hash of the id, so that gateways which share a store give a node the same key without asking each other.

    The top bits are the type's number, so each type is one range of keys. The columns of a table share the next bits,
    so the rows that one statement touches lie on few pages.
    """
    node_type, key = type_of(node), ident(node) % (1 << HASH_BITS)
    if node_type == "column":
        table = crc32(clean(node.rpartition(".")[0]).encode()) % (1 << _TABLE_BITS)
        key = table << HASH_BITS - _TABLE_BITS | key >> _TABLE_BITS
    return TYPE_NUMBERS[node_type] << HASH_BITS | key


def key_range(node_type: str) -> tuple[int, int]:
    first = TYPE_NUMBERS[node_type] << HASH_BITS
    return first, first + (1 << HASH_BITS) - 1


def type_at(key: int) -> str:
    return _TYPES_BY_NUMBER[key >> HASH_BITS]


def dataset_key(dataset: str) -> int:
    return key_of(f"dataset:{dataset}")
