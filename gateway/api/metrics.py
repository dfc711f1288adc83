"""The gateway's figures as Prometheus text. They are read from the journal and the store at each scrape."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from gateway.api.health import Health
from gateway.api.relay_metrics import relay_metrics
from lineage.model.errors import LineageError
from lineage.service import Service

MEDIA_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_Family = type[CounterMetricFamily] | type[GaugeMetricFamily]


class _Definition(NamedTuple):
    family: _Family
    name: str
    description: str


# The recorder's counters that have a name of their own. Any other `name` is `lineage_name_total`.
_STATEMENTS = {
    "recorded": _Definition(CounterMetricFamily, "statements_recorded", "Statements that have a record."),
    "pending": _Definition(GaugeMetricFamily, "statements_pending", "Statements that the recorder has yet to read."),
    "gaps": _Definition(CounterMetricFamily, "statements_gaps", "Statements that were relayed and have no record."),
    "removed": _Definition(CounterMetricFamily, "statements_removed", "Records that retention has removed."),
    "store_bytes": _Definition(GaugeMetricFamily, "store_bytes", "Size of the store."),
}
_EXPORTS = {
    "sent": _Definition(CounterMetricFamily, "export_sent", "Records delivered."),
    "lost": _Definition(
        CounterMetricFamily,
        "export_lost",
        "Records that retention removed unsent, or that the receiver refused for good.",
    ),
    "lag": _Definition(GaugeMetricFamily, "export_lag", "Records waiting to be delivered."),
    "lag_seconds": _Definition(GaugeMetricFamily, "export_lag_seconds", "Age of the oldest record that is waiting."),
}


@dataclass(frozen=True)
class _Scrape:
    families: list[Metric]

    def collect(self) -> list[Metric]:
        return self.families


def exposition(service: Service, health: Health) -> bytes:
    """A store that is down is what an operator most wants to see, so it does not fail the scrape."""
    stored = None
    with suppress(LineageError):
        stored = list(_from_store(service))
    families = [
        _labelled(GaugeMetricFamily, "process_up", "Whether the process is at work.", "process", health.up),
        _labelled(CounterMetricFamily, "process_restarts", "Restarts after a death.", "process", health.restarts),
        GaugeMetricFamily("lineage_store_up", "Whether the store can be read.", stored is not None),
        *relay_metrics(health),
        *_from_journal(service),
        *(stored or ()),
    ]
    return generate_latest(_Scrape(families))


def _from_journal(service: Service) -> Iterator[Metric]:
    journal = service.journal()
    yield CounterMetricFamily("lineage_statements_relayed", "Statements relayed.", journal.relayed if journal else 0)
    yield GaugeMetricFamily("lineage_journal_bytes", "Size of the journal on disk.", journal.size if journal else 0)


def _from_store(service: Service) -> Iterator[Metric]:
    counters = service.counters()
    del counters["relayed"]
    for key, (family, name, description) in _STATEMENTS.items():
        yield family(f"lineage_{name}", description, counters.pop(key, 0))
    hours = service.store.holds_hours()
    description = "How long records last at the present rate and limits."
    yield GaugeMetricFamily("lineage_store_holds_hours", description, math.inf if hours is None else hours)
    coverage = {level: counters.pop(f"coverage_{level}", 0) for level in ("complete", "partial", "opaque")}
    yield _labelled(CounterMetricFamily, "coverage", "Records by coverage.", "coverage", coverage)
    for key, value in sorted(counters.items()):
        yield CounterMetricFamily("lineage_" + re.sub(r"\W", "_", key), key.replace("_", " ").capitalize() + ".", value)
    exports = service.exports()
    for key, (family, name, description) in _EXPORTS.items():
        values = {export: figures[key] or 0 for export, figures in exports.items()}
        yield _labelled(family, name, description, "export", values)


def _labelled(family: _Family, name: str, description: str, label: str, values: Mapping[str, float]) -> Metric:
    metric = family(f"lineage_{name}", description, labels=[label])
    for key, value in values.items():
        metric.add_metric([key], value)
    return metric
