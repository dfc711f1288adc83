"""Options and output that several commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from gateway.attribution import ANY_TENANT, is_tenant_name

if TYPE_CHECKING:
    from gateway.settings import Settings

Command = Callable[..., Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(command: Command) -> Command:
    """Adds --config, --data-dir and --store, and passes `settings`, with any other flag that is a setting applied."""

    @click.option("--config", metavar="FILE", help="A TOML file of settings.")
    @click.option("--data-dir", metavar="DIR", help="Holds the journal, the signing key and the default store.")
    @click.option("--store", metavar="URL", help="A postgresql:// URL, or the path of an SQLite file.")
    @functools.wraps(command)
    def load_and_run(config: str | None, **options: Any) -> Any:
        from gateway.config import FLAGS, load_settings

        flags = {name: options.pop(name) for name in FLAGS if name in options}
        settings: Settings = load_settings(config, flags)
        return command(settings=settings, **options)

    return load_and_run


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


def echo_json(value: Any) -> None:
    import orjson

    click.echo(orjson.dumps(value, option=orjson.OPT_INDENT_2))
