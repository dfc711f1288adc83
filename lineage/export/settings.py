"""The sections `[kafka]`, `[otel]`, `[openlineage]`, `[openmetadata]` and `[[alerts]]`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

_TOPIC = re.compile(r"[A-Za-z0-9._-]{1,240}")  # Kafka allows 249, and `consume` adds a suffix.


@dataclass(frozen=True, slots=True)
class KafkaSettings:
    brokers: tuple[str, ...] = ()
    topic: str = "query-lineage-events"
    properties: Mapping[str, str | int | bool] = field(default_factory=dict, repr=False)  # librdkafka's own

    def __post_init__(self) -> None:
        if not _TOPIC.fullmatch(self.topic):
            raise ValueError("topic must be at most 240 letters, digits, dots, dashes and underscores")


@dataclass(frozen=True, slots=True)
class Disclosure:
    """What goes to a tool that many people can read."""

    include_literals: bool = False
    include_question: bool = False


@dataclass(frozen=True, slots=True)
class ReceiverSettings(Disclosure):
    url: str | None = field(default=None, repr=False)
    token: str | None = field(default=None, repr=False)
    ca_file: str | None = None
    timeout_seconds: float = 10.0

    def __post_init__(self) -> None:
        if self.url is not None and not is_http_url(self.url):
            raise ValueError("url must start with http:// or https:// and name a host")
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise ValueError("token must be ASCII, with no spaces")
        if self.timeout_seconds <= 0:
            raise ValueError("timeout_seconds must be above 0")


@dataclass(frozen=True, slots=True)
class OpenLineageSettings(ReceiverSettings):
    namespace: str = "lineage-gateway"  # of jobs, and of the results of SELECTs
    namespaces: Mapping[str, str] = field(default_factory=dict)  # by upstream, in place of its address


@dataclass(frozen=True, slots=True)
class OpenMetadataSettings(ReceiverSettings):
    services: Mapping[str, str] = field(default_factory=dict)  # by upstream, where the two names differ
    group: str = "lineage-gateway-openmetadata"
    result_nodes: bool = True
    retry_seconds: float = 300.0  # the longest wait between two tries of a parked event
    park_hours: float = 72.0

    def __post_init__(self) -> None:
        ReceiverSettings.__post_init__(self)
        if self.retry_seconds <= 0 or self.park_hours < 0:
            raise ValueError("retry_seconds must be above 0, and park_hours cannot be negative")


@dataclass(frozen=True, slots=True)
class AlertSettings:
    name: str
    tag: str
    webhook: str = field(repr=False)  # Whoever has the URL can post to the channel.
    except_logins: tuple[str, ...] = ()
    gather_seconds: float = 60.0  # Repeats within this time are posted as one.

    def __post_init__(self) -> None:
        if not (self.name.strip() and self.name.isprintable() and len(self.name) <= 100):
            raise ValueError("an alert's name must be one line of at most 100 characters")
        if not self.tag.strip():
            raise ValueError(f"the alert {self.name!r} needs a tag")
        if not is_http_url(self.webhook):
            raise ValueError(f"the webhook of {self.name!r} must start with http:// or https:// and name a host")
        if self.gather_seconds < 0:
            raise ValueError(f"gather_seconds of {self.name!r} cannot be negative")

    @property
    def export_name(self) -> str:
        """The name of its cursor, and of its entry in the status."""
        return f"alert:{self.name}"


def is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False


def otel_endpoint(environ: Mapping[str, str], signal: str) -> str | None:
    """Where the standard variables send `traces` or `metrics`. None when that signal is off."""

    def variable(name: str) -> str:
        return environ.get(f"OTEL_{name.upper()}", "").strip()

    if variable("sdk_disabled").lower() == "true" or variable(f"{signal}_exporter").lower() == "none":
        return None
    return variable(f"exporter_otlp_{signal}_endpoint") or variable("exporter_otlp_endpoint") or None
