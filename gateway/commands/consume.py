"""`consume`."""

from __future__ import annotations

import signal
import threading
from typing import TYPE_CHECKING

import click

from gateway.commands.options import with_settings
from gateway.errors import GatewayError

if TYPE_CHECKING:
    from gateway.settings import Settings


@click.command()
@with_settings
def consume(settings: Settings) -> None:
    """Write Kafka's lineage events to OpenMetadata.

    \b
    export LINEAGE_KAFKA_BROKERS=kafka:9092
    export LINEAGE_OPENMETADATA_URL=http://openmetadata:8585 LINEAGE_OPENMETADATA_TOKEN=...
    lineage-gateway consume
    """
    from gateway.logs import start_logging
    from lineage.export.openmetadata.consumer import Member

    needed = {"LINEAGE_KAFKA_BROKERS": settings.kafka.brokers, "LINEAGE_OPENMETADATA_URL": settings.openmetadata.url}
    if unset := [name for name, value in needed.items() if not value]:
        raise GatewayError(f"consume needs {' and '.join(unset)}")
    start_logging(settings.log, "consumer")
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # A second signal ends it at once.
        threading.Thread(target=stop.set).start()  # This thread may be inside the event's lock.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    Member(settings.kafka, settings.openmetadata).run(stop)
