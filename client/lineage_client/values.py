"""The types of what callers give and get."""

from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]
LabelValue = str | Sequence[str] | None  # A list is joined by commas, and None is left out.
