"""What a relay process counts. It sends them to the supervisor, which adds up all relays for `/metrics`.

A key is a metric's name, an upstream and a label, with a space between them. The supervisor only adds values by key, so
it passes on the metrics of a later release too.
"""

from __future__ import annotations

from collections import defaultdict

BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, float("inf"))  # in seconds

counters: defaultdict[str, float] = defaultdict(float)


def key(name: str, upstream: str = "", label: str = "") -> str:
    return f"{name} {upstream} {label}"


def count(name: str, upstream: str = "", label: str = "") -> None:
    counters[key(name, upstream, label)] += 1


def observe(name: str, seconds: float, upstream: str = "") -> None:
    count(name, upstream, str(next(bound for bound in BUCKETS if seconds <= bound)))
    counters[key(name, upstream, "sum")] += seconds
