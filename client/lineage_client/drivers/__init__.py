"""`instrument`: make the database drivers put the current context's comment in front of their statements.

Each driver has a module here with an `install` function, which names the methods that send SQL and says how to tell
that a connection leads to a gateway. The label travels in the statement itself, so a connection holds no state that
a pool could hand to another answer.
"""

from __future__ import annotations

import threading
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lineage_client.drivers.patches import Patches

_DRIVERS = ("psycopg", "psycopg2", "asyncpg", "trino")

_installed: dict[str, Patches] = {}
_lock = threading.Lock()


def instrument() -> list[str]:
    """Label what the installed drivers send to a gateway from now on, on open connections too. Returns their names.

    Calling it again changes nothing.
    """
    with _lock:
        for driver in _DRIVERS:
            if driver not in _installed:
                _install(driver)
        return list(_installed)


def uninstrument() -> None:
    """Put the drivers back as they were."""
    with _lock:
        while _installed:
            _installed.popitem()[1].undo()


def _install(driver: str) -> None:
    from importlib.util import find_spec

    from lineage_client.drivers.patches import Patches, logger

    patches = Patches()
    try:
        if find_spec(driver):
            import_module(f"{__name__}.{driver}").install(patches)
            _installed[driver] = patches
    except Exception as error:
        patches.undo()
        logger.warning("%s cannot be instrumented, so its statements get no labels: %r", driver, error)
