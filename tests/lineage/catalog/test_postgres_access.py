import asyncio
import socket

import pytest

from gateway.demo.process import free_port
from lineage.catalog.postgres import PostgresReader
from lineage.catalog.postgres_access import ServerAccess
from lineage.catalog.postgres_login import connect
from lineage.model.upstream import Upstream


def upstream_of(server, hosts="{}", query="", **settings):
    address = f"127.0.0.1:{server.port}"
    return Upstream("pg", "postgres", server.url().replace(address, hosts.format(address)) + query, **settings)


def ask(upstream, sql="SELECT inet_server_port()"):
    async def run():
        connection = await connect(upstream, "postgres", "test")
        try:
            return await connection.fetchval(sql)
        finally:
            connection.terminate()

    return asyncio.run(run())


def test_the_options_that_hosted_databases_hand_out(postgres15):
    query = "?connect_timeout=10&channel_binding=prefer&keepalives=1&pgbouncer=true&options=-c%20work_mem%3D7MB"
    assert ask(upstream_of(postgres15, query=query), "SHOW work_mem") == "7MB"


def test_a_closed_and_a_silent_host_are_passed_over_and_the_silent_one_is_then_tried_last(postgres15):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{free_port()},127.0.0.1:{silent.getsockname()[1]},{{}}"
        upstream = upstream_of(postgres15, hosts, "?connect_timeout=2&target_session_attrs=read-write")
        assert ask(upstream) == ask(upstream) == postgres15.port
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


def test_the_kind_of_server_counts(postgres15):
    assert ask(upstream_of(postgres15, query="?target_session_attrs=prefer-standby")) == postgres15.port
    with pytest.raises(ConnectionError, match="no host that answers is standby"):
        ask(upstream_of(postgres15, f"{{}},127.0.0.1:{free_port()}", "?target_session_attrs=standby"))


def test_a_wait_that_is_given_up_loses_no_place(postgres15):
    async def run():
        access = ServerAccess(upstream_of(postgres15, catalog_connections=1))
        async with access.visit("postgres", "test"):
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(access.open("postgres", "test"), 0.05)
        async with asyncio.timeout(30), access.visit("postgres", "test") as connection:
            return await connection.fetchval("SELECT 1")

    assert asyncio.run(run()) == 1


def test_an_idle_reader_gives_up_its_place_at_once(postgres15, database, monkeypatch):
    monkeypatch.setattr("lineage.catalog.postgres._IDLE_SECONDS", 3600)
    upstream = upstream_of(postgres15, catalog_connections=1)

    async def run():
        readers = [PostgresReader(upstream, name) for name in ("postgres", database.name)]
        async with asyncio.timeout(60):
            snapshots = [await reader.read() for reader in readers * 2]
        for reader in readers:
            reader.close()
        return [next(iter(snapshot.entries)).database for snapshot in snapshots]

    assert asyncio.run(run()) == ["postgres", database.name] * 2
