"""Column lineage for SQL: analyse a statement, label one, or ask a gateway about one."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineage_client import Answer, Client, LineageError, context, instrument, label, uninstrument

if TYPE_CHECKING:
    from lineage.analysis import Catalog, analyze

__all__ = ["Answer", "Catalog", "Client", "LineageError", "analyze", "context", "instrument", "label", "uninstrument"]


def __getattr__(name: str) -> Any:
    """The analysis is imported on first use, so that the relay process never loads the parser."""
    if name not in ("Catalog", "analyze"):
        raise AttributeError(f"module 'lineage' has no attribute {name!r}")
    return getattr(import_module("lineage.analysis"), name)


def __dir__() -> list[str]:
    return __all__
