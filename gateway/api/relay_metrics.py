"""The relays' and the supervisor's figures as Prometheus metrics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from gateway.api.health import Health
from gateway.figures import BUCKETS, key

_REFUSALS = ("denied", "full", "upstream", "stopping", "other")


def relay_metrics(health: Health) -> Iterator[Metric]:
    """Every series is there from the start, since `increase` misses the first step of a new one."""
    upstreams = [(name,) for name in health.servers]
    refusals = [(name, reason) for name in health.servers for reason in _REFUSALS]
    reloads = [(kind, outcome) for kind in ("reload", "handover") for outcome in ("ok", "failed")]
    for family, name, description, labels, series in (
        (GaugeMetricFamily, "connections", "Open client connections.", ["upstream"], upstreams),
        (CounterMetricFamily, "connections_accepted", "Connections accepted.", ["upstream"], upstreams),
        (CounterMetricFamily, "logins_refused", "Clients turned away.", ["upstream", "reason"], refusals),
        (CounterMetricFamily, "upstream_failures", "Times an engine was not reached or lost.", ["upstream"], upstreams),
        (CounterMetricFamily, "reloads", "Reloads and handovers.", ["kind", "outcome"], reloads),
    ):
        metric = family(f"lineage_{name}", description, labels=labels)
        for values in series:
            metric.add_metric(values, health.figures.get(key(name, *values), 0))
        yield metric
    yield _histogram(health, "upstream_connect_seconds", "Time to connect to an engine.", ["upstream"], upstreams)
    yield _histogram(health, "relay_delay_seconds", "Samples of how long traffic waited for the relay.", [], [()])
    yield GaugeMetricFamily("lineage_relay_stalled", "Whether the relay has stopped answering.", health.stalled)
    yield GaugeMetricFamily("lineage_relays_draining", "Old relays that still have clients.", health.draining)


def _histogram(health: Health, name: str, text: str, labels: list[str], series: Sequence[tuple[str, ...]]) -> Metric:
    metric = HistogramMetricFamily(f"lineage_{name}", text, labels=labels)
    for values in series:
        upstream = values[0] if values else ""
        counts = accumulate(health.figures.get(key(name, upstream, str(bound)), 0) for bound in BUCKETS)
        buckets = list(zip(map(floatToGoString, BUCKETS), counts, strict=True))
        metric.add_metric(values, buckets, health.figures.get(key(name, upstream, "sum"), 0))
    return metric
