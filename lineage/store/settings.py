"""How long the store keeps records."""

from __future__ import annotations

from dataclasses import dataclass, fields


@dataclass(frozen=True, slots=True)
class RetentionSettings:
    """0 turns a limit off."""

    days: float = 30.0  # records older than this are removed
    max_megabytes: float = 10_240.0  # above this, the tenant that uses most loses its oldest records
    stamped_days: float = 0.0  # the age at which a statement that stamped rows is removed
    gone_days: float = 7.0  # how long a removed id answers 410
    trace_minutes: float = 60.0  # how long a trace's spans are kept after its latest one came
    trace_megabytes: float = 64.0  # of spans, for each tenant; never more than a tenth of `max_megabytes`
    tenant_megabytes: float = 0.0  # of records, for each tenant

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 2**20)

    @property
    def tenant_bytes(self) -> int:
        return int(self.tenant_megabytes * 2**20)

    @property
    def trace_bytes(self) -> int:
        """Spans count towards the store's size, and must not crowd out its records."""
        limits = [megabytes for megabytes in (self.trace_megabytes, self.max_megabytes / 10) if megabytes]
        return int(min(limits, default=0) * 2**20)

    def __post_init__(self) -> None:
        for field in fields(self):
            if not 0 <= getattr(self, field.name) < 1e9:
                raise ValueError(f"{field.name} must be a positive number, or 0 for no limit")
