"""From settings to a plan. As a process, it reads the configuration anew with the release that is installed now."""

from __future__ import annotations

import logging
import pickle
import secrets
from dataclasses import fields, replace
from importlib.metadata import PackageNotFoundError, version

from gateway.config import load_settings
from gateway.errors import GatewayError, one_line
from gateway.serve import child
from gateway.serve.messages import API, Plan, Prepared, Start, purpose_of
from gateway.serve.reserve import check_addresses
from gateway.settings import Address, Listener, Settings
from gateway.tokens import signing_secret

log = logging.getLogger(__name__)


def relay_addresses(settings: Settings) -> dict[str, Address]:
    return {purpose_of(name): listener.relay.listen for name, listener in settings.upstreams.items()}


def make_plan(settings: Settings, warnings: tuple[str, ...] = ()) -> Plan:
    listeners = relay_addresses(settings)
    check_addresses(settings, listeners | {API: settings.api.listen})
    recording = ["copier", "recorder", *settings.exports] if settings.enabled else []
    return Plan(
        release=_release(),
        settings=pickle.dumps(_with_secret(settings)),
        processes=["relay", *recording, "api"],  # Each finishes the work of those before it.
        addresses={"relay": listeners, "api": {API: settings.api.listen}},
        servers={name: list(upstream.hosts) for name, upstream in settings.engines.items()},
        fixed={
            "enabled": str(settings.enabled),
            "data_dir": str(settings.data_dir.resolve()),
            "store": settings.store or "",
            "journal.on_full": settings.journal.on_full,
            "journal.buffer": str(settings.journal.buffer),
        },
        stop_seconds={"relay": settings.shutdown.grace_seconds, "recorder": settings.shutdown.drain_seconds},
        warnings=list(warnings),
    )


def _release() -> str:
    try:
        return version("lineage-gateway")
    except PackageNotFoundError:
        return "unknown"


def _with_secret(settings: Settings) -> Settings:
    """Makes sure of the signing secret. A volume that cannot take it must not keep the relay from starting."""
    try:
        signing_secret(settings.jwt, settings.data_dir)
    except OSError as error:
        log.error("the API will accept none of our tokens, as no JWT secret can be kept: %s", one_line(error))
        return replace(settings, jwt=replace(settings.jwt, secret=secrets.token_urlsafe(48)))
    return settings


def _plan_anew(start: Start) -> Plan:
    wanted = load_settings(start.source.file, start.source.flags)
    if not wanted.upstreams:
        raise GatewayError("the configuration has no upstream")
    if not start.reloads:
        return make_plan(wanted)
    if start.plan.release != _release():
        raise GatewayError(f"release {_release()} is installed and {start.plan.release} is running; send SIGUSR2")
    settings = _reloaded(pickle.loads(start.plan.settings), wanted)
    _check_certificates(settings)
    left = [each.name for each in fields(Settings) if getattr(settings, each.name) != getattr(wanted, each.name)]
    return make_plan(settings, tuple(f"a reload cannot apply all the changes to `{name}`" for name in left))


def _reloaded(running: Settings, wanted: Settings) -> Settings:
    """The relay stays through a reload, so whatever it was built on stays too."""
    return replace(
        wanted,
        enabled=running.enabled,
        data_dir=running.data_dir,
        store=running.store,
        journal=running.journal,
        shutdown=running.shutdown,
        recorder=replace(wanted.recorder, hash_parameters=running.recorder.hash_parameters),
        api=replace(wanted.api, listen=running.api.listen),
        upstreams={name: _renewed(old, wanted.upstreams.get(name, old)) for name, old in running.upstreams.items()},
    )


def _renewed(old: Listener, new: Listener) -> Listener:
    if old.upstream.dialect != new.upstream.dialect:
        return old
    relay = old.relay
    if relay.tls_certificate and new.relay.tls_certificate:
        relay = replace(relay, tls_certificate=new.relay.tls_certificate, tls_key=new.relay.tls_key)
    return Listener(replace(old.upstream, ca_file=new.upstream.ca_file), relay)


def _check_certificates(settings: Settings) -> None:
    """So that a reload is carried out whole or not at all."""
    from gateway.serve.relay import make_relay

    for listener in settings.upstreams.values():
        make_relay(listener, settings, None)


def run(link: child.Link) -> None:
    link.send(Prepared(_plan_anew(link.start)))
    link.stop.wait()


if __name__ == "__main__":
    child.main_without_settings(run)
