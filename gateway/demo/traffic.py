"""Sends the script with ordinary drivers."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from urllib.parse import quote

import asyncpg
import trino

from gateway.demo.postgres import PostgresServer
from gateway.demo.script import OUTSIDE_WRITE, STAMPED_TABLES, Step
from lineage import label
from lineage.model.upstream import Upstream
from lineage.stamps import admin, script

DATABASE = "shop"
AGENT = "agent"  # owns the data; its password is its name
READER = "reader"  # the login with which the gateway reads the catalog and the stamps


async def create_shop(server: PostgresServer) -> None:
    await _run_directly(
        server.url(),
        f"CREATE ROLE {AGENT} LOGIN PASSWORD '{AGENT}'",
        f"CREATE ROLE {READER} LOGIN PASSWORD '{READER}'",
        f"CREATE DATABASE {DATABASE} OWNER {AGENT}",
    )
    url = server.url(DATABASE, AGENT, AGENT)
    await _run_directly(url, files(__package__).joinpath("shop.sql").read_text())
    async with admin.administering(Upstream("postgres", "postgres", url)) as connection:
        for table in STAMPED_TABLES:
            target = await admin.find_target(connection, table)
            await connection.execute(script.turn_on(target, values=True, readers=[READER]))


async def write_past_the_gateway(port: int) -> None:
    await _run_directly(PostgresServer(port, AGENT).url(DATABASE, AGENT), OUTSIDE_WRITE)


async def send_to_postgres(url: str, steps: Sequence[Step]) -> None:
    connection = await asyncpg.connect(url, ssl=False, server_settings={"application_name": "demo"})
    try:
        for step in steps:
            try:
                await connection.execute(label(step.sql, **step.labels))
            except asyncpg.PostgresError:
                if not step.fails:
                    raise
    finally:
        await connection.close()


def send_to_trino(port: int, step: Step) -> str:
    headers = {f"X-Lineage-{name.replace('_', '-').title()}": quote(value) for name, value in step.labels.items()}
    session = {"user": AGENT, "catalog": DATABASE, "schema": "public", "http_headers": headers}
    with trino.dbapi.connect("127.0.0.1", port, **session) as connection:  # type: ignore[no-untyped-call]
        cursor = connection.cursor()
        cursor.execute(step.sql).fetchall()
        return str(cursor.query_id)


async def _run_directly(url: str, *scripts: str) -> None:
    connection = await asyncpg.connect(url, ssl=False)
    try:
        for sql in scripts:
            await connection.execute(sql)
    finally:
        await connection.close()
