"""Secrets and tenants, through a real gateway whose clients must use TLS."""

from contextlib import suppress

import psycopg
import pytest

from tests.support.certificates import self_signed
from tests.support.engines import Database, fresh_database, unique_name
from tests.support.gateway import running_gateway

ACME, SERVICE, UNLISTED = (unique_name(prefix) for prefix in ("acme", "service", "unlisted"))
PLANTED = "planted"
PASSWORD = f"{PLANTED}-login"


@pytest.fixture(scope="module")
def database(postgres18):
    with fresh_database(postgres18) as database:
        for role in (ACME, SERVICE, UNLISTED):
            database.run(f"CREATE ROLE {role} SUPERUSER LOGIN PASSWORD '{PASSWORD}'")
        database.run(f"CREATE TABLE vault AS SELECT '{PLANTED}-row' AS item; CREATE EXTENSION postgres_fdw")
        yield database
    Database(postgres18, "postgres").run(f"DROP ROLE {ACME}, {SERVICE}, {UNLISTED}")


@pytest.fixture(scope="module")
def gateway(database, tmp_path_factory):
    directory = tmp_path_factory.mktemp("gateway")
    certificate, key = self_signed(directory)
    config = f"""
        log.level = "debug"
        tenants.logins = {{ {ACME} = "acme", {SERVICE} = "*" }}
        upstreams.postgres = {{ tls_certificate = "{certificate}", tls_key = "{key}", require_tls = true }}
    """
    with running_gateway(directory, database.server.url(database.name, SERVICE, PASSWORD), config=config) as gateway:
        yield gateway


def files_holding(gateway, text):
    contents = {}
    for path in gateway.directory.rglob("*"):
        with suppress(IsADirectoryError, FileNotFoundError):
            contents[str(path.relative_to(gateway.directory))] = path.read_bytes()
    return [name for name, content in contents.items() if text.encode() in content]


def send_secrets(connection):
    connection.execute("SELECT item AS harmless FROM vault WHERE item <> %s", [f"{PLANTED}-bind"])
    connection.execute("SELECT set_config('app.token', %s, false)", [f"{PLANTED}-bound-setting"])
    connection.execute(f"SET app.token = '{PLANTED}-setting'")
    connection.execute(f"ALTER ROLE {UNLISTED} PASSWORD '{PASSWORD}'", prepare=True)
    connection.execute("CREATE SERVER far FOREIGN DATA WRAPPER postgres_fdw")
    connection.execute(f"SELECT 1; CREATE USER MAPPING FOR PUBLIC SERVER far OPTIONS (password '{PLANTED}-mapping')")
    connection.execute(f"DO $$ BEGIN RAISE NOTICE '{PLANTED}-body'; END $$")
    connection.execute("SELECT pg_notify('news', item) FROM vault")
    with connection.cursor().copy("COPY vault FROM STDIN") as copy:
        copy.write_row([f"{PLANTED}-copy"])
    for failing in ("SELECT item::int FROM vault", f"ALTER ROLL x PASSWORD '{PLANTED}-typo'"):
        with pytest.raises(psycopg.Error):
            connection.execute(failing)


def test_no_planted_secret_reaches_any_file(gateway):
    recorder = gateway.child("recorder")
    recorder.suspend()  # so that the journal can be searched before it is consumed
    try:
        with pytest.raises(psycopg.OperationalError, match="authentication failed"):
            gateway.connect(password=f"{PLANTED}-wrong")
        with gateway.connect(options=f"-c app.token={PLANTED}-startup") as connection:
            assert connection.pgconn.ssl_in_use
            send_secrets(connection)
        gateway.wait_for_journal_on_disk()
        assert any("journal" in name for name in files_holding(gateway, "harmless"))
        assert files_holding(gateway, PLANTED) == []
    finally:
        recorder.resume()
    gateway.settle()
    assert any("store" in name for name in files_holding(gateway, "harmless"))
    assert files_holding(gateway, PLANTED) == []


@pytest.mark.parametrize(
    ("user", "options", "tenant", "refused"),
    [
        (ACME, "", "acme", False),
        (ACME, "-c lineage.tenant_id=globex", "acme", True),
        (UNLISTED, "-c lineage.tenant_id=globex", "default", True),
        (SERVICE, "", "default", False),
        (SERVICE, "-c lineage.tenant_id=globex", "globex", False),
        (SERVICE, "-c lineage.tenant_id=*", "default", True),
    ],
    ids=["listed", "listed claims", "unlisted claims", "service", "service claims", "service claims all"],
)
def test_the_tenant_comes_from_the_login(gateway, user, options, tenant, refused):
    with gateway.connect(user=user, options=options) as connection:
        connection.execute("SELECT 1")
        record = gateway.last_record(connection, tenant)
    assert (record["user"], record["tenant_id"], bool(record["label_errors"])) == (user, tenant, refused)


def test_no_sql_changes_the_tenant(gateway):
    with gateway.connect(options="-c lineage.tenant_id=globex") as connection:
        connection.execute(f"RESET ALL; SET lineage.tenant_id = 'acme'; SET SESSION AUTHORIZATION {ACME}")
        connection.execute("/*tenant_id='acme'*/ SELECT 1")
        record = gateway.last_record(connection, "globex")
    assert gateway.get(f"/api/v1/lineage/query/{record['query_id']}", "acme").status_code == 404
