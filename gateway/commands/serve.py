"""`serve`."""

from __future__ import annotations

import logging
import os
import socket
import threading
from typing import TYPE_CHECKING

import click

from gateway.commands.options import gateway_options, with_settings
from gateway.errors import one_line

if TYPE_CHECKING:
    from gateway.settings import Settings
    from lineage.model.upstream import Host

log = logging.getLogger(__name__)


@click.command()
@gateway_options
@with_settings
def serve(settings: Settings) -> None:
    """Run the gateway.

    \b
    lineage-gateway serve --postgres postgresql://reader@db:5432/shop

    SIGUSR1 reloads certificates, tenants, labels, declarations and alerts. SIGUSR2 hands the ports to new processes
    of the installed release, while the old ones finish their sessions.
    """
    from gateway.config import FLAGS
    from gateway.logs import start_logging
    from gateway.serve import supervisor
    from gateway.serve.messages import Source

    if not settings.upstreams:
        raise click.UsageError("no upstream: give --postgres URL, --trino URL, or [upstreams.NAME] in --config")
    start_logging(settings.log, "supervisor")
    given = click.get_current_context().params
    supervisor.serve(settings, Source(given["config"], {name: given.get(name) for name in FLAGS}), _announce)


def _announce(settings: Settings) -> None:
    from gateway.config import unused_variables
    from gateway.settings import show_address
    from gateway.tokens import STRONG_SECRET_LENGTH

    for name, listener in settings.upstreams.items():
        engine = ",".join(map(show_address, listener.upstream.hosts))
        log.info("relaying %s on %s to %s", name, show_address(listener.relay.listen), engine)
        for host in listener.upstream.hosts:
            threading.Thread(target=_warn_if_unreachable, args=(name, host), daemon=True).start()
    log.info("API on %s://%s", "https" if settings.api.tls_certificate else "http", show_address(settings.api.listen))
    if settings.exports:
        log.info("exporting to %s", ", ".join(settings.exports))
    if not settings.enabled:
        log.warning("recording is turned off")
    if settings.jwt.secret and len(settings.jwt.secret) < STRONG_SECRET_LENGTH:
        log.warning("the JWT secret has fewer than %d characters, and may be guessed", STRONG_SECRET_LENGTH)
    for name in unused_variables(settings, os.environ):
        log.warning("%s is not a setting, and has no effect", name)


def _warn_if_unreachable(name: str, host: Host) -> None:
    from gateway.settings import show_address

    try:
        socket.create_connection(host, timeout=5).close()
    except (OSError, UnicodeError) as error:
        log.warning("cannot reach the upstream %s at %s: %s", name, show_address(host), one_line(error))
