"""Which checks a configuration needs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from gateway.doctor import configuration, machine, postgres, receivers, store, trino
from gateway.doctor.findings import Finding
from gateway.settings import Settings

Check = Callable[[], Iterator[Finding]]


def examine(settings: Settings) -> dict[str, list[Finding]]:
    """The findings by subject. The checks run side by side, since each may have to wait out a silent server."""
    checks = _checks(settings)
    with ThreadPoolExecutor(len(checks)) as threads:
        return dict(zip(checks, threads.map(lambda check: list(check()), checks.values()), strict=True))


def _checks(settings: Settings) -> dict[str, Check]:
    checks: dict[str, Check] = {
        "settings": partial(configuration.check, settings),
        "machine": partial(machine.check, settings),
    }
    for name, listener in settings.upstreams.items():
        engine = postgres if listener.upstream.dialect == "postgres" else trino
        checks[f"upstream {name}"] = partial(engine.check, listener, settings)
    return checks | {"store": partial(store.check, settings)} | receivers.checks(settings)
