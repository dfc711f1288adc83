"""The servers that the gateway calls: its exports' receivers, and the identity provider. None is sent a record."""

from __future__ import annotations

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

import httpx
import jwt
from confluent_kafka import KafkaException, Producer
from opentelemetry.util.re import parse_env_headers

from gateway.doctor.findings import Finding, fault, ok, warning
from gateway.errors import one_line
from gateway.settings import Settings
from lineage.export.http import Receiver, exchange, origin, refusal
from lineage.export.kafka import Cluster
from lineage.export.outage import ExportError
from lineage.export.settings import KafkaSettings, ReceiverSettings, otel_endpoint

_SECONDS = 5


def checks(settings: Settings) -> dict[str, Callable[[], Iterator[Finding]]]:
    found: dict[str, Callable[[], Iterator[Finding]]] = {}
    if settings.kafka.brokers:
        found["kafka"] = partial(_kafka, settings.kafka)
    if otel_endpoint(os.environ, "traces") or otel_endpoint(os.environ, "metrics"):
        found["otel"] = _otel
    if settings.openlineage.url:
        # The endpoint takes only POST, so a server that has it refuses the method or the empty request.
        found["openlineage"] = partial(_api, "openlineage", settings.openlineage, "/lineage", (400, 405, 422))
    if settings.openmetadata.url:
        found["openmetadata"] = partial(_api, "openmetadata", settings.openmetadata, "/tables?limit=1", ())
    for alert in settings.alerts:
        found[f"alert {alert.name}"] = partial(_webhook, alert.webhook)
    if settings.jwt.jwks_url:
        found["identity provider"] = partial(_signing_keys, settings.jwt.jwks_url)
    return found


def _kafka(settings: KafkaSettings) -> Iterator[Finding]:
    cluster, mend = Cluster(settings), "Check kafka.brokers, and the TLS and SASL settings in kafka.properties."
    try:
        producer = cluster.client(Producer, {})
    except ExportError as error:
        yield fault(f"{one_line(error)}.", "Correct the property; librdkafka's CONFIGURATION.md lists them.")
        return
    try:
        topics = producer.list_topics(timeout=_SECONDS).topics  # Asking for one topic could create it.
    except KafkaException:
        producer.poll(0)
        yield fault(f"No broker answers: {one_line(cluster.last_error or 'timed out')}.", mend)
        return
    if settings.topic in topics:
        yield ok(f"The brokers answer, and have the topic {settings.topic}.")
    else:
        yield warning(
            f"The brokers answer, but show no topic {settings.topic}.",
            "Create it and let this client write to it, unless the brokers create topics by themselves.",
        )


def _api(section: str, settings: ReceiverSettings, path: str, fine: tuple[int, ...]) -> Iterator[Finding]:
    try:
        with closing(Receiver(section, settings)) as receiver:
            receiver.request("GET", path, expect=fine)
    except ExportError as error:
        yield fault(f"{one_line(error)}.", f"Check the url, token and ca_file of [{section}].")
    else:
        yield ok(f"{origin(settings.url or '')} answers, and does not refuse the token.")


def _otel() -> Iterator[Finding]:
    for signal in ("traces", "metrics"):
        if endpoint := otel_endpoint(os.environ, signal):
            yield _otlp(signal, endpoint)


def _otlp(signal: str, endpoint: str) -> Finding:
    """OTLP allows a request with nothing in it."""

    def variable(name: str) -> str:
        own, common = (f"OTEL_EXPORTER_OTLP_{prefix}{name}" for prefix in (f"{signal.upper()}_", ""))
        return (os.environ.get(own) or os.environ.get(common) or "").strip()

    if variable("PROTOCOL") == "grpc":
        return warning(f"The receiver of {signal} speaks gRPC, and was not tried.", "Watch `exports` in the status.")
    is_whole = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT", "").strip()
    url = endpoint if is_whole else f"{endpoint.rstrip('/')}/v1/{signal}"
    headers = {**parse_env_headers(variable("HEADERS"), liberal=True), "content-type": "application/x-protobuf"}
    mend = f"Check OTEL_EXPORTER_OTLP_ENDPOINT and _HEADERS. If it takes none, set OTEL_{signal.upper()}_EXPORTER=none."
    try:
        response = _request("POST", url, headers, variable("CERTIFICATE") or None)
    except ExportError as error:
        return fault(f"For {signal}: {one_line(error)}.", mend)
    if response.is_success:
        return ok(f"{origin(url)} takes {signal}.")
    return fault(f"For {signal}: {refusal(url, response)}.", mend)


def _webhook(url: str) -> Iterator[Finding]:
    try:
        _request("HEAD", origin(url))
    except ExportError as error:
        yield fault(f"{one_line(error)}.", "Check the alert's webhook, and any firewall or proxy on the way.")
    else:
        yield ok(f"{origin(url)} answers. Nothing was posted, so the rest of the URL is untried.")


def _signing_keys(url: str) -> Iterator[Finding]:
    mend = "Set jwt.jwks_url to the `jwks_uri` in the provider's /.well-known/openid-configuration."
    try:
        response = _request("GET", url)
        keys = jwt.PyJWKSet(response.json()["keys"]).keys
    except ExportError as error:
        yield fault(f"{one_line(error)}.", mend)
    except (jwt.PyJWTError, ValueError, LookupError, TypeError):
        yield fault(f"{refusal(url, response)}, with no keys.", mend)
    else:
        yield ok(f"{origin(url)} publishes its signing keys ({len(keys)}).")


def _request(
    method: str, url: str, headers: dict[str, str] | None = None, ca_file: str | None = None
) -> httpx.Response:
    try:
        verify = ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise ExportError(f"cannot load the authorities in {ca_file}: {error.strerror}") from None
    with httpx.Client(headers=headers, timeout=_SECONDS, verify=verify, follow_redirects=method == "GET") as client:
        return exchange(client, method, url, None)
