"""`doctor`, against real engines and the tests' receivers."""

import json
import socket
import sqlite3
from contextlib import closing

import pytest

from gateway.cli import run
from gateway.demo.postgres import start_postgres
from gateway.demo.process import free_port
from lineage.store import open_store
from tests.support.certificates import self_signed
from tests.support.engines import unique_name
from tests.support.kafka import MockKafka
from tests.support.receivers import HttpReceiver


@pytest.fixture
def doctor(capsys, monkeypatch, tmp_path):
    """Gives the exit status, and by subject each finding that is not `ok`, as "LEVEL: TEXT MEND"."""
    monkeypatch.chdir(tmp_path)
    for listener in ("POSTGRES", "TRINO", "API"):
        monkeypatch.setenv(f"LINEAGE_{listener}_LISTEN", "0")
    monkeypatch.setenv("LINEAGE_JOURNAL_MAX_BYTES", "100000")
    monkeypatch.setenv("LINEAGE_RETENTION_MAX_MEGABYTES", "1")

    def doctor(*flags, config=""):
        (tmp_path / "gateway.toml").write_text(config)
        status = run(["doctor", "--json", "--config", "gateway.toml", *flags])
        output = capsys.readouterr().out
        assert "hunter2" not in output
        found = {}
        for each in json.loads(output)["findings"]:
            found.setdefault(each["subject"], "")
            if each["level"] != "ok":
                assert each["mend"]
                found[each["subject"]] += f"{each['level']}: {each['text']} {each['mend']}\n"
        return status, found

    return doctor


@pytest.fixture
def reader(database):
    """A login with no privilege, and its URL."""
    name = unique_name("reader")
    database.run(f"CREATE ROLE {name} LOGIN PASSWORD 'hunter2'")
    yield name, f"postgresql://{name}:hunter2@127.0.0.1:{database.server.port}/{database.name}"
    database.run(f"DROP OWNED BY {name}; DROP ROLE {name}")


def test_a_good_configuration_has_no_fault_and_nothing_is_made(doctor, reader, tmp_path):
    status, found = doctor("--postgres", f"{reader[1]}?connect_timeout=3")
    assert (status, found["settings"], found["store"]) == (0, "", "")
    assert [file.name for file in tmp_path.iterdir()] == ["gateway.toml"]


def test_the_text_says_how_to_mend(doctor, capsys):
    assert run(["doctor", "--postgres", f"postgresql://reader@127.0.0.1:{free_port()}/shop"]) == 1
    output = capsys.readouterr().out
    assert "fault    Cannot reach 127.0.0.1:" in output
    assert "To mend: Check the URL's host, port" in output
    assert "Faults: 1." in output


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (":hunter2@", ":hunter22@", "PGPASSWORD"),
        ("/t_", "/missing_", "Name a database that exists"),
        ("?", "?conect_timeout=3", 'parameter "conect_timeout". Take that option out'),
        ("?", "?sslmode=require", "it offers no TLS"),
        ("?", "?sslmode=required", "sslmode of upstream postgres must be one of"),
        ("?", "?target_session_attrs=standby", "no host that answers is standby"),
    ],
)
def test_a_wrong_url(doctor, reader, old, new, said):
    status, found = doctor("--postgres", f"{reader[1]}?".replace(old, new))
    assert status == 1
    assert said in found["upstream postgres"]


def test_the_grant_that_it_prints_mends_the_fault(doctor, database, reader):
    database.run("REVOKE SELECT ON pg_proc FROM PUBLIC")
    status, found = doctor("--postgres", reader[1])
    [fault] = [line for line in found["upstream postgres"].splitlines() if line.startswith("fault")]
    database.run(fault[fault.index("GRANT") :])
    assert (status, doctor("--postgres", reader[1])[0]) == (1, 0)


def test_tls_on_both_legs(doctor, tmp_path):
    theirs, ours = self_signed(tmp_path, "server"), self_signed(tmp_path, "gateway")
    files = {name: (tmp_path / name).read_bytes() for name in ("server.crt", "server.key")}
    with start_postgres(15, settings={"ssl": "on"}, files=files) as server:
        url = ("--postgres", f"{server.url()}?sslmode=verify-full")
        assert "as ca_file" in doctor(*url)[1]["upstream postgres"]

        def listening_with(certificate, key):
            table = f"[upstreams.postgres]\nca_file = '{theirs[0]}'\ntls_certificate = '{certificate}'\n"
            return doctor(*url, config=f"{table}tls_key = '{key}'")

        assert "SCRAM logins would fail" in listening_with(*ours)[1]["upstream postgres"]
        assert "they are not a pair" in listening_with(ours[0], theirs[1])[1]["settings"]
        status, found = listening_with(*theirs)
        assert status == 0
        assert "warning: The certificate of [upstreams.postgres] expires on" in found["settings"]


def test_a_port_that_is_taken_and_a_data_directory_that_is_a_file(doctor, database):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        status, found = doctor("--postgres", database.url, "--api-listen", port, "--data-dir", "gateway.toml")
    assert status == 1
    assert "address already in use" in found["machine"]
    assert "cannot use gateway.toml as the data directory" in found["machine"]


def test_stores(doctor, database, reader, tmp_path):
    def store(location):
        return doctor("--postgres", database.url, "--store", location)[1]["store"]

    assert store(database.url) == ""
    assert database.run("SELECT to_regnamespace('lineage_store')") == [(None,)]
    assert "grant the login CREATE" in store(reader[1])
    assert "file is not a database" in store(self_signed(tmp_path)[0])

    open_store(tmp_path / "old.sqlite").close()
    assert store("old.sqlite") == ""
    for version, said in ((1, "warning: The next start will upgrade"), (99, "upgrade lineage-gateway")):
        with closing(sqlite3.connect(tmp_path / "old.sqlite", isolation_level=None)) as file:
            file.execute("UPDATE meta SET value = ? WHERE name = 'schema_version'", [version])
        assert said in store("old.sqlite")


def test_receivers_are_tried_and_sent_nothing(doctor, database, monkeypatch):
    with MockKafka() as kafka, HttpReceiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        config = f"""
            kafka = {{ brokers = ["{kafka.address}"], topic = "{kafka.topic()}" }}
            openlineage = {{ url = "{receiver.url}", token = "hunter2" }}
            openmetadata = {{ url = "{receiver.url}", token = "hunter2" }}
            alerts = [{{ name = "mail", tag = "pii", webhook = "{receiver.url}/hunter2" }}]
        """
        subjects = ("kafka", "otel", "openlineage", "openmetadata", "alert mail")
        status, found = doctor("--postgres", database.url, config=config)
        assert (status, [found[subject] for subject in subjects]) == (0, [""] * 5)
        assert receiver.everything == b""

        receiver.fault = lambda request: 401
        config += f'jwt.jwks_url = "{receiver.url}/keys"'
        status, found = doctor("--postgres", database.url, config=config)
        assert status == 1
        assert all("401" in found[each] for each in ("otel", "openlineage", "openmetadata", "identity provider"))


def test_trino(doctor, trino_server):
    config = "[upstreams.trino]\ncatalogs = { shop = 'postgres.shop' }"
    status, found = doctor("--trino", trino_server.url(), config=config)
    assert status == 0
    assert "maps shop, which Trino does not show" in found["upstream trino"]
    status, found = doctor("--trino", f"http://reader@127.0.0.1:{free_port()}")
    assert (status, "records would have no lineage" in found["upstream trino"]) == (1, True)
