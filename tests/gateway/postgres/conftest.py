import logging
import ssl
from dataclasses import dataclass

import pytest
import trustme

from gateway.demo.postgres import start_postgres
from tests.support.engines import Database
from tests.support.pgrelay import ScriptedServer, relay_to

HBA = """
host all postgres 127.0.0.1/32 trust
host replication postgres 127.0.0.1/32 trust
host all by_md5 127.0.0.1/32 md5
host all by_password 127.0.0.1/32 password
host all all 127.0.0.1/32 scram-sha-256
"""
ROLES = """
CREATE ROLE by_scram LOGIN PASSWORD 'sesame'; CREATE ROLE by_password LOGIN PASSWORD 'sesame';
SET password_encryption = md5; CREATE ROLE by_md5 LOGIN PASSWORD 'sesame'
"""


@dataclass(frozen=True)
class Certificates:
    """Paths. `server` and `gateway` each hold a key and a certificate for 127.0.0.1, both issued by `authority`."""

    authority: str
    stranger: str  # another authority
    server: str
    gateway: str

    def client_context(self, *alpn):
        context = ssl.create_default_context(cafile=self.authority)
        context.set_alpn_protocols(alpn)
        return context


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    directory, authority = tmp_path_factory.mktemp("certificates"), trustme.CA()
    files = {"authority": authority.cert_pem, "stranger": trustme.CA().cert_pem}
    for name in ("server", "gateway"):
        files[name] = authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem
    for name, pem in files.items():
        pem.write_to_path(directory / name)
    return Certificates(**{name: str(directory / name) for name in files})


@pytest.fixture(scope="session")
def tls_server(certificates):
    """PostgreSQL 18 with TLS. It trusts `postgres`; the roles `by_*` have the password `sesame`."""
    with open(certificates.server, "rb") as file:
        files = dict.fromkeys(("server.crt", "server.key"), file.read())
    with start_postgres(18, settings={"ssl": "on"}, hba=HBA, files=files) as server:
        Database(server, "postgres").run(ROLES)
        yield server


@pytest.fixture
def relay(tls_server):
    """In plain text on both legs, and recording nothing."""
    with relay_to(tls_server.port) as relay:
        yield relay


@pytest.fixture
def scripted():
    with ScriptedServer() as server:
        yield server


@pytest.fixture(autouse=True)
def no_login_fails_in_the_gateway(caplog):
    yield
    records = caplog.get_records("call")
    assert not [r for r in records if r.name == "gateway.postgres.relay" and r.levelno >= logging.ERROR]
