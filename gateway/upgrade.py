"""A note in the data directory, by which the recorder tells the other processes how far its upgrade of the store is.

The store cannot say so itself: the upgrade is one transaction, and nobody sees any of it before the end.
"""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path

_NAME = "upgrade.txt"


def note(data_dir: Path, step: str, began: float) -> None:
    with suppress(OSError):  # The upgrade matters more than the note.
        (draft := data_dir / f"{_NAME}.new").write_text(f"{began} {step}")
        draft.replace(data_dir / _NAME)


def clear(data_dir: Path) -> None:
    with suppress(OSError):
        (data_dir / _NAME).unlink()


def describe(data_dir: Path) -> str | None:
    """None unless an upgrade is under way."""
    try:
        began, step = (data_dir / _NAME).read_text().split(" ", 1)
        seconds = max(time.time() - float(began), 0)
    except (OSError, ValueError):
        return None
    return (
        f"The store is being upgraded: {step}, after {seconds:.0f} seconds."
        " Queries go on, and their records wait in the journal."
    )
