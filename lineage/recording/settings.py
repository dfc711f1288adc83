"""Settings of the recorder."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class RecorderSettings:
    literals: Literal["keep", "mask"] = "keep"
    hash_parameters: bool = False  # Give each record a keyed hash of its bound values.
