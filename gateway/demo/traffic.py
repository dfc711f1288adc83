"""Sends the script with ordinary drivers, and learns each statement's id as any client would."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.resources import files
from urllib.parse import quote

import asyncpg
import trino

from gateway.demo.postgres import PostgresServer
from gateway.demo.script import Step
from lineage import label

DATABASE = "shop"
AGENT = "agent"  # owns the data; its password is its name
READER = "reader"  # has no privileges, and is the login with which the gateway reads the catalog


async def create_shop(server: PostgresServer) -> None:
    await _run_directly(
        server.url(),
        f"CREATE ROLE {AGENT} LOGIN PASSWORD '{AGENT}'",
        f"CREATE ROLE {READER} LOGIN PASSWORD '{READER}'",
        f"CREATE DATABASE {DATABASE} OWNER {AGENT}",
    )
    await _run_directly(server.url(DATABASE, AGENT, AGENT), files(__package__).joinpath("shop.sql").read_text())


async def send_to_postgres(url: str, steps: Sequence[Step]) -> list[str]:
    connection = await asyncpg.connect(url, ssl=False, server_settings={"application_name": "demo"})
    ids = []
    try:
        for step in steps:
            try:
                await connection.execute(label(step.sql, **step.labels))
            except asyncpg.PostgresError:
                if not step.fails:
                    raise
            ids.append(getattr(connection.get_settings(), "lineage.query_id"))
    finally:
        await connection.close()
    return ids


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
        for script in scripts:
            await connection.execute(script)
    finally:
        await connection.close()
