"""What Trino's Iceberg, Hive and Delta Lake connectors do that a catalog's columns do not show."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import pairwise, takewhile

UNREFRESHED = ("unrefreshed_view", "a materialized view has not been refreshed, so Trino reads the tables of its query")
MAY_LAPSE = ("unrefreshed_view", "once a materialized view's grace period is over, Trino reads the tables of its query")
UNORDERED = (
    "unknown_columns",
    "a column was added to a partitioned table, and its place among the others is not known",
)

# Each table has metadata tables beside it. These hold values of its rows: those of its partition columns,
# or each file's least and greatest.
SHOWING_VALUES = frozenset({"all_entries", "all_manifests", "entries", "files", "manifests", "partitions"})
_SUFFIXES = SHOWING_VALUES | {"history", "metadata_log_entries", "properties", "refs", "snapshots", "transactions"}


def metadata_suffix(table: str) -> str | None:
    """`snapshots` for `orders$snapshots`. None for `orders`, and for a table that is merely called `sales$2024`."""
    owner, _, suffix = table.rpartition("$")
    return suffix if owner and suffix in _SUFFIXES else None


def may_lapse(words: Iterable[str]) -> bool:
    """Whether Trino may stop reading what a materialized view holds, by the words of its CREATE statement.

    Without a GRACE PERIOD it reads stale rows for ever, and with WHEN STALE FAIL it reads them or nothing.
    """
    pairs = set(pairwise(takewhile(lambda word: word != "as", map(str.lower, words))))
    return ("grace", "period") in pairs and ("stale", "fail") not in pairs
