"""Every setting of a gateway. A field is a key of the config file, and a field that is a dataclass is a section.

The relay process unpickles these values, so nothing here may load the parser, the store or pydantic.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gateway.api.settings import ApiSettings
from gateway.attribution import Tenants
from gateway.jwt_settings import JwtSettings
from gateway.postgres.settings import PostgresSettings
from gateway.trino.settings import TrinoSettings
from lineage.catalog.settings import AnalysisSettings
from lineage.export.settings import (
    AlertSettings,
    Disclosure,
    KafkaSettings,
    OpenLineageSettings,
    OpenMetadataSettings,
    otel_endpoint,
)
from lineage.graph.settings import GraphSettings
from lineage.journal.settings import JournalSettings
from lineage.labels.settings import LabelSettings
from lineage.model.upstream import Upstream
from lineage.recording.settings import RecorderSettings
from lineage.stamps.databases import StampedDatabases
from lineage.store.settings import RetentionSettings

Address = tuple[str, int]


@dataclass(frozen=True, slots=True)
class Listener:
    """An engine, and the relay in front of it."""

    upstream: Upstream
    relay: PostgresSettings | TrinoSettings


@dataclass(frozen=True, slots=True)
class LogSettings:
    level: Literal["debug", "info", "warning", "error"] = "info"
    format: Literal["auto", "text", "json"] = "auto"  # auto is text on a terminal, else JSON


@dataclass(frozen=True, slots=True)
class ShutdownSettings:
    grace_seconds: float = 20.0  # for running statements and open transactions
    drain_seconds: float = 30.0  # for the recorder to empty the journal; the next start records what is left
    handover_seconds: float = 86_400.0  # after SIGUSR2, for the old relay's clients to leave by themselves

    def __post_init__(self) -> None:
        if min(self.grace_seconds, self.drain_seconds, self.handover_seconds) < 0:
            raise ValueError("a time cannot be negative")


@dataclass(frozen=True, slots=True)
class Settings:
    enabled: bool = True  # false relays and records nothing
    data_dir: Path = Path("lineage-data")
    store: str | None = field(default=None, repr=False)
    listen_host: str = "127.0.0.1"  # of each listener whose `listen` is left out, or is only a port
    upstreams: Mapping[str, Listener] = field(default_factory=dict)
    tenants: Tenants = field(default_factory=Tenants)
    labels: LabelSettings = field(default_factory=LabelSettings)
    api: ApiSettings = field(default_factory=ApiSettings)
    jwt: JwtSettings = field(default_factory=JwtSettings)
    journal: JournalSettings = field(default_factory=JournalSettings)
    recorder: RecorderSettings = field(default_factory=RecorderSettings)
    analysis: AnalysisSettings = field(default_factory=AnalysisSettings)
    retention: RetentionSettings = field(default_factory=RetentionSettings)
    graph: GraphSettings = field(default_factory=GraphSettings)
    kafka: KafkaSettings = field(default_factory=KafkaSettings)
    otel: Disclosure = field(default_factory=Disclosure)
    openlineage: OpenLineageSettings = field(default_factory=OpenLineageSettings)
    openmetadata: OpenMetadataSettings = field(default_factory=OpenMetadataSettings)
    alerts: tuple[AlertSettings, ...] = ()
    log: LogSettings = field(default_factory=LogSettings)
    shutdown: ShutdownSettings = field(default_factory=ShutdownSettings)

    def __post_init__(self) -> None:
        names = [alert.name for alert in self.alerts]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two [[alerts]] have the name {twice!r}")

    @property
    def journal_directory(self) -> Path:
        return self.data_dir / "journal"

    @property
    def store_location(self) -> str:
        """A URL, or the path of an SQLite file."""
        return self.store or str(self.data_dir / "store.sqlite")

    @property
    def exports(self) -> list[str]:
        """Those that are on. OpenTelemetry is set by its own variables."""
        otel = otel_endpoint(os.environ, "traces") or otel_endpoint(os.environ, "metrics")
        receivers = {
            "kafka": self.kafka.brokers,
            "openlineage": self.openlineage.url,
            "otel": otel,
            "alerts": self.alerts,
        }
        return [name for name, receiver in receivers.items() if receiver and self.enabled]

    @property
    def export_cursors(self) -> list[str]:
        """Each alert has its own, so that a webhook that is down holds up no other."""
        others = [name for name in self.exports if name != "alerts"]
        return [*others, *(alert.export_name for alert in self.alerts if self.enabled)]

    @property
    def engines(self) -> dict[str, Upstream]:
        return {name: listener.upstream for name, listener in self.upstreams.items()}

    def stamped_databases(self, upstream: Upstream) -> StampedDatabases:
        return StampedDatabases(self.data_dir / "stamped", upstream)


def show_address(address: Address) -> str:
    host, port = address
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
