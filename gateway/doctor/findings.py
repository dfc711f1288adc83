"""What a check has found."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Level = Literal["ok", "warning", "fault"]


@dataclass(frozen=True, slots=True)
class Finding:
    level: Level
    text: str  # never holds a credential
    mend: str | None = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, mend: str) -> Finding:
    """The gateway would run, but perhaps not as its operator expects."""
    return Finding("warning", text, mend)


def fault(text: str, mend: str) -> Finding:
    """The gateway would not start, or would fail clients, or would lose lineage."""
    return Finding("fault", text, mend)
