"""Options and output that several commands share."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gateway.attribution import ANY_TENANT, is_tenant_name

if TYPE_CHECKING:
    from gateway.settings import Settings
    from lineage_client import Client

Command = Callable[..., Any]

_STORE_FLAGS = ("config", "data_dir", "store", "postgres", "tenant", "all_tenants")

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def _by_name(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if wrong := [each for each in given if "=" not in each]:
        raise click.UsageError(f"--variable: expected NAME=VALUE, and not {wrong[0]!r}")
    return {name: value for name, _, value in (each.partition("=") for each in given)}


variables_option = click.option(
    "--variable", "variables", metavar="NAME=VALUE", multiple=True, callback=_by_name, help="Set a psql variable."
)


def with_settings(command: Command) -> Command:
    """Adds --config, --data-dir and --store, and passes `settings`, with any other flag that is a setting applied."""

    @_settings_options
    @functools.wraps(command)
    def load_and_run(**options: Any) -> Any:
        load = _take_settings(options)
        return command(settings=load(), **options)

    return load_and_run


def gateway_options(command: Command) -> Command:
    """The flags that say what a gateway stands in front of, and where it listens. `with_settings` applies them."""
    for flag, metavar, text in (
        ("--api-listen", "HOST:PORT", "Where the API and the web page are served. [127.0.0.1:8000]"),
        ("--trino-listen", "HOST:PORT", "Where Trino clients connect. [127.0.0.1:8543]"),
        ("--postgres-listen", "HOST:PORT", "Where PostgreSQL clients connect. [127.0.0.1:6543]"),
        ("--trino", "URL", "A Trino coordinator, and the user that reads its catalogs."),
        ("--postgres", "URL", "A PostgreSQL server, and the login that reads its catalog."),
    ):
        command = click.option(flag, metavar=metavar, help=text)(command)
    return command


def with_client(command: Command) -> Command:
    """Passes `client`, which asks the gateway at --url, or else the store that the settings name."""

    @remote_options
    @with_tenant(default=ANY_TENANT)
    @_settings_options
    @functools.wraps(command)
    def connect_and_run(url: str | None, token: str | None, tenant: str, **options: Any) -> Any:
        load = _take_settings(options)
        if url is None and token is not None:
            raise click.UsageError("--token goes with --url")
        with _local_client(load(), tenant) if url is None else remote_client(url, token) as client:
            return command(client=client, **options)

    return connect_and_run


def _settings_options(command: Command) -> Command:
    for option in (
        click.option("--store", metavar="URL", help="A postgresql:// URL, or the path of an SQLite file."),
        click.option("--data-dir", metavar="DIR", help="Holds the journal, the signing key and the default store."),
        click.option("--config", metavar="FILE", help="A TOML file of settings."),
    ):
        command = option(command)
    return command


def _take_settings(options: dict[str, Any]) -> Callable[[], Settings]:
    """Takes the flags that are settings out of `options`, and gives the function that loads them."""
    from gateway.config import FLAGS, load_settings

    flags = {name: options.pop(name) for name in FLAGS if name in options}
    return functools.partial(load_settings, options.pop("config"), flags)


def _local_client(settings: Settings, tenant: str) -> Client:
    from gateway.commands.local_client import LocalClient
    from gateway.wiring import open_existing_service

    service = open_existing_service(settings)
    return LocalClient(service, service.viewer(tenant))


def with_tenant(default: str | None = None) -> Callable[[Command], Command]:
    """Adds --tenant and --all-tenants, and passes `tenant`: a name, `*`, or `default` when neither is given."""

    def decorate(command: Command) -> Command:
        @click.option("--tenant", metavar="T", help="See this tenant's lineage only.")
        @click.option("--all-tenants", is_flag=True, help="See every tenant's lineage.")
        @functools.wraps(command)
        def choose_and_run(tenant: str | None, all_tenants: bool, **options: Any) -> Any:
            if tenant is not None and all_tenants:
                raise click.UsageError("give --tenant or --all-tenants, not both")
            if tenant is not None and not is_tenant_name(tenant):
                raise click.UsageError(f"--tenant: {tenant!r} cannot be the name of a tenant")
            return command(tenant=ANY_TENANT if all_tenants else tenant or default, **options)

        return choose_and_run

    return decorate


def remote_options(command: Command) -> Command:
    """Adds --url and --token, for `remote_client`."""
    command = click.option("--token", metavar="TOKEN", help="For --url. Default: LINEAGE_TOKEN.")(command)
    return click.option("--url", metavar="URL", help="Ask the API of this gateway in place of a store.")(command)


def api_token(token: str | None) -> str:
    if not (token := token or os.environ.get("LINEAGE_TOKEN")):
        raise click.UsageError("--url needs --token or LINEAGE_TOKEN")
    return token


def remote_client(url: str, token: str | None) -> Client:
    from lineage_client import Client

    given = click.get_current_context().params
    if flag := next((flag for flag in _STORE_FLAGS if given.get(flag)), None):
        raise click.UsageError(f"--url cannot be given with --{flag.replace('_', '-')}")
    try:
        return Client(url, api_token(token))
    except ValueError as error:
        raise click.UsageError(f"--url: {error}") from None


def echo_json(value: Any) -> None:
    import orjson

    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
