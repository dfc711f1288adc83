"""Settings of the analysis of live traffic."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True, slots=True)
class AnalysisSettings:
    parse_sql: bool = True  # false records every statement as opaque, and reads no catalog
    max_length: int = 1_000_000  # characters, once literals are neutral and constant lists collapsed
    max_depth: int = 1000  # nested brackets
    cpu_seconds: float = 1.0  # for one statement
    memory_mb: int = 1024  # of the analyser process
    cache_mb: int = 48  # of memory, for the analyses that are kept for repeated statements
    catalog_refresh_seconds: float = 30.0
    catalog_wait_seconds: float = 15.0  # the longest that recording waits for one read of a catalog

    def __post_init__(self) -> None:
        for field in fields(self):
            if field.name != "parse_sql" and not 0 < getattr(self, field.name) < float("inf"):
                raise ValueError(f"{field.name} must be a number above zero")
