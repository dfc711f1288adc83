"""Opens the store and the service that a gateway's settings describe."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from gateway.errors import GatewayError
from gateway.settings import Settings
from gateway.upgrade import describe
from lineage import store
from lineage.service import Service
from lineage.store.migrations import Progress


def open_store(settings: Settings, *, upgrade: bool = True, progress: Progress = lambda _: None) -> store.Store:
    """In a running gateway only the recorder may `upgrade`. The other processes fail at once meanwhile, and say why."""
    try:
        opened = store.open_store(
            settings.store_location,
            shared=settings.tenants.shared,
            retention=settings.retention,
            upgrade=upgrade,
            progress=progress,
        )
    except store.StoreUnavailable as error:
        if not upgrade and (under_way := describe(settings.data_dir)):
            raise store.StoreUnavailable(under_way) from error
        raise
    opened.graph_settings = settings.graph
    return opened


def open_service(settings: Settings, *, upgrade: bool = True) -> Service:
    """The service connects to its store on first use."""
    return Service(
        partial(open_store, settings, upgrade=upgrade),
        settings.journal_directory,
        shared=settings.tenants.shared,
        wait_seconds=settings.api.wait_seconds,
        graph=settings.graph,
        exports=settings.export_cursors,
        stamped=[settings.stamped_databases(upstream) for upstream in settings.engines.values()],
        upstreams=settings.engines,
        checker_megabytes=settings.analysis.memory_mb,
        sole_tenant=None if settings.tenants.logins else settings.tenants.default,
    )


def open_existing_service(settings: Settings) -> Service:
    """For a command that only reads: a mistyped path must not answer from a new, empty store."""
    location = settings.store_location
    if "://" not in location and not Path(location).exists():
        raise GatewayError(f"there is no store at {location}; give the gateway's --data-dir, --store or --config")
    return open_service(settings)
