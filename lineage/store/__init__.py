"""Records, versions and the graph, on SQLite or PostgreSQL.

`store` is the face. A batch goes in through `writer`, to `executions` and `parts`, and its commits through
`sequencer`. Records come out through `lookup`, `search` and `exports`, and leave through `retention`.

Names load on first use, so that a process can read `settings` without loading the store.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineage.database import StoreError, StoreUnavailable
    from lineage.store.lookup import Removed
    from lineage.store.search import Filters
    from lineage.store.store import Checkpoint, Store, open_store

__all__ = ["Checkpoint", "Filters", "Removed", "Store", "StoreError", "StoreUnavailable", "open_store"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    errors = ("StoreError", "StoreUnavailable")
    return getattr(import_module("lineage.database" if name in errors else "lineage.store.store"), name)
