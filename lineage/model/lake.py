"""What Trino's Iceberg, Hive and Delta Lake connectors do that a catalog's columns do not show."""

from __future__ import annotations

UNREFRESHED = ("unrefreshed_view", "a materialized view has not been refreshed, so Trino reads the tables of its query")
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
