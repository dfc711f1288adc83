"""What the API knows of the gateway's other processes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol


class Health(Protocol):
    @property
    def ready(self) -> bool:
        """Every listener accepts."""

    @property
    def up(self) -> Mapping[str, bool]: ...

    @property
    def restarts(self) -> Mapping[str, int]: ...
