"""What the API knows of the gateway's other processes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol


class Health(Protocol):
    @property
    def ready(self) -> bool:
        """Every listener accepts."""

    @property
    def stalled(self) -> bool:
        """The relay runs, and has not been heard from."""

    @property
    def draining(self) -> int:
        """How many old relays are finishing their sessions."""

    @property
    def servers(self) -> Mapping[str, Sequence[tuple[str, int]]]:
        """By upstream."""

    @property
    def figures(self) -> Mapping[str, float]:
        """See `gateway.figures`."""

    @property
    def up(self) -> Mapping[str, bool]: ...

    @property
    def restarts(self) -> Mapping[str, int]: ...
