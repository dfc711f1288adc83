"""Settings of the journal."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

_SMALLEST = 64 * 1024


@dataclass(frozen=True, slots=True)
class JournalSettings:
    max_bytes: int = 1024**3
    on_full: Literal["continue", "refuse"] = "continue"  # relay and count a gap, or turn statements away
    fsync_seconds: float = 1.0
    buffer: bool = True  # under `continue`, write to shared memory first, so that no query waits for the disk

    def __post_init__(self) -> None:
        if self.max_bytes < _SMALLEST:
            raise ValueError(f"max_bytes must be at least {_SMALLEST}")
        if self.fsync_seconds <= 0:
            raise ValueError("fsync_seconds must be above 0")
