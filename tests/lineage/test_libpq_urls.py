"""URLs as hosted databases hand them out work wherever the gateway itself logs in."""

import pytest
from psycopg import pq

from lineage import Catalog, analyze
from lineage.catalog.export import read_catalog
from lineage.model.libpq_urls import for_asyncpg, options_of
from lineage.store import open_store

HOSTED = "connect_timeout=10&channel_binding=prefer&client_encoding=auto&pgbouncer=true&options=-c%20jit%3Doff"
# What asyncpg reads itself, and the two settings that libpq also sends to the server.
PASSED_ON = """
    host port dbname user password passfile service target_session_attrs krbsrvname gsslib options application_name
    sslmode sslcert sslkey sslrootcert sslcrl sslpassword sslnegotiation ssl_min_protocol_version
    ssl_max_protocol_version
"""


def test_every_option_of_libpq_is_accounted_for():
    every = "&".join(f"{option.keyword.decode()}=x" for option in pq.Conninfo.get_defaults())
    assert options_of(for_asyncpg(f"postgresql://db/shop?{every}")).keys() == set(PASSED_ON.split())


@pytest.mark.parametrize("query", ["ssl=true", "requiressl=1"])
def test_the_older_ways_to_demand_tls_are_kept(query):
    assert for_asyncpg(f"postgresql://db/shop?{query}") == "postgresql://db/shop?sslmode=require"


def test_the_catalog_and_the_store_open(database):
    database.run("CREATE TABLE sales (region text)")
    catalog = Catalog.from_dict(read_catalog(f"{database.url}?{HOSTED}"))
    analysis = analyze("TABLE sales", dialect="postgres", catalog=catalog, database=database.name)
    assert analysis.to_dict()["coverage"] == "complete"
    open_store(f"{database.url}?{HOSTED}").close()
    assert database.run("SELECT count(*) > 0 FROM lineage_store.meta") == [(True,)]


def test_an_unknown_option_is_named(database):
    with pytest.raises(OSError, match=r"the URL has an option that the server does not know.*conect_timeout"):
        read_catalog(f"{database.url}?conect_timeout=10")
