"""Column lineage for SQL: analyse a statement, label one, or ask a gateway about one."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lineage.analysis import Catalog, analyze
    from lineage.client import Client
    from lineage.labels import label
    from lineage.model.errors import LineageError

__all__ = ["Catalog", "Client", "LineageError", "analyze", "label"]

# Imported on first use, so that the relay process never loads the parser.
_HOMES = {
    "Catalog": "lineage.analysis",
    "Client": "lineage.client",
    "LineageError": "lineage.model.errors",
    "analyze": "lineage.analysis",
    "label": "lineage.labels",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lineage' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
