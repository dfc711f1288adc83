"""The store: whether it can be reached, written and understood by this release."""

from __future__ import annotations

from collections.abc import Iterator

from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.errors import one_line
from gateway.settings import Settings
from lineage.store import StoreError
from lineage.store.inspection import inspect_store
from lineage.store.store import file_of


def check(settings: Settings) -> Iterator[Finding]:
    on_server = file_of(settings.store_location) is None
    try:
        state = inspect_store(settings.store_location)
    except StoreError as error:
        mend = "Try the URL with psql, from this machine." if on_server else "Check --store, or restore a backup."
        yield fault(f"It cannot be opened: {one_line(error)}.", mend)
        return
    if not state.writable:
        grant = "Name the primary server, and grant the login CREATE on the database or on the schema lineage_store."
        yield fault("The store cannot be written.", grant if on_server else "Let this user write it and its folder.")
    elif state.version == 0:
        yield ok("There is no store yet. The first start will make it.")
    elif state.version < state.newest_version:
        yield warning(
            f"The next start will upgrade the store from schema {state.version} to {state.newest_version}.",
            "Back it up first, since an earlier release cannot open it afterwards.",
        )
    else:
        yield ok(f"The store can be written, and has schema {state.version}.")
