"""A Trino upstream: whether the catalog's reader gets in, and whether the mapped catalogs exist."""

from __future__ import annotations

from collections.abc import Iterator

from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.settings import Listener, Settings, show_address
from lineage.catalog.pacing import describe_failure
from lineage.catalog.trino import TrinoReader
from lineage.model.names import split_dotted
from lineage.model.upstream import Upstream


def check(listener: Listener, settings: Settings) -> Iterator[Finding]:
    upstream = listener.upstream
    address = show_address(upstream.hosts[0])
    try:
        catalogs = TrinoReader(upstream).catalogs()
    except Exception as error:  # Trino's client and its HTTP library share no base class.
        yield fault(
            f"The catalogs at {address} cannot be read, so records would have no lineage: {describe_failure(error)}.",
            "Check the URL's scheme, host, port, user and password. Give a private authority as ca_file.",
        )
        return
    yield ok(f"{address} shows the catalogs {', '.join(sorted(catalogs))}.")
    if "system" not in catalogs:
        yield fault(
            "The user may not use the catalog `system`, from which the gateway reads columns.",
            "Allow it read-only access to `system` in Trino's access control.",
        )
    yield from _mapped_catalogs(upstream, catalogs, settings)


def _mapped_catalogs(upstream: Upstream, catalogs: list[str], settings: Settings) -> Iterator[Finding]:
    for catalog, target in upstream.catalogs.items():
        if catalog not in catalogs:
            yield warning(
                f"`catalogs` maps {catalog}, which Trino does not show to this user.",
                "Correct the name, or allow the user to see that catalog.",
            )
        if (name := split_dotted(target)[0]) not in settings.upstreams:
            yield warning(
                f"`catalogs` maps {catalog} to the upstream {name}, which this gateway does not have.",
                "Correct the name, unless another gateway of the same store has that upstream.",
            )
