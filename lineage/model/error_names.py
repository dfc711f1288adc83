"""The readable name of an engine's error. scripts/error_names.py writes the table of PostgreSQL's."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files

from lineage.model.names import Dialect


def error_name(dialect: Dialect, code: str | None) -> str | None:
    """`division_by_zero` for PostgreSQL's 22012 and for Trino's DIVISION_BY_ZERO. None for a user's own SQLSTATE."""
    if code is None:
        return None
    return code.lower() if dialect == "trino" else _condition_names().get(code)


@cache
def _condition_names() -> dict[str, str]:
    names: dict[str, str] = json.loads(files("lineage.model").joinpath("error_names.json").read_bytes())
    return names
