"""Records, versions and the graph, on SQLite or PostgreSQL.

`store.Store` is the entry. A batch goes in through `writer`: its statements to `executions`, `contexts` and `shapes`,
its edges to `graph`, and its commits through `sequencer` to `versions`. Records come out through `lookup`, `search` and
`exports`, and leave through `retention`. `flows` follows values from column to column, for tags and audits, and
`texts` finds substrings. `schema` defines the tables, and all SQL on them is in this package.

Names load on first use, so that a process can read `settings` without loading the store.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineage.database import StoreError, StoreUnavailable, StoreWentBack
    from lineage.model.filters import Filters
    from lineage.store.lookup import Removed
    from lineage.store.store import Checkpoint, Store, open_store

__all__ = ["Checkpoint", "Filters", "Removed", "Store", "StoreError", "StoreUnavailable", "StoreWentBack", "open_store"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    errors = ("StoreError", "StoreUnavailable", "StoreWentBack")
    return getattr(import_module("lineage.database" if name in errors else "lineage.store.store"), name)
