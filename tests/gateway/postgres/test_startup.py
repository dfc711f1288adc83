import pytest

from gateway.postgres.messages import Fatal
from gateway.postgres.startup import parse_startup
from tests.support.pgwire import Wire, packet, startup, strings


@pytest.mark.parametrize(
    "options",
    [
        "-c lineage.x=one",
        "-clineage.x=one",
        "--lineage.x=one",
        "  -c\tLineage.X=one\n",
        r"-c lineage.x=two\ words\\",
        "-c lineage.x=a=b-c",
        "-c lineage.x=",
        "-c lineage.x=1 -c lineage.x=2",
        "-ec lineage.x=one",
        "-S 4096 -c lineage.x=ünï\u00a0code",
        "-c lineage.x=dangling\\",
    ],
)
def test_options_are_read_as_the_server_reads_them(tls_server, options):
    with Wire.to(tls_server.port).log_in(options=options) as direct:
        assert [parse_startup(startup(options=options)).settings["lineage.x"]] == direct.ask("SHOW lineage.x")


def test_a_hyphen_in_an_option_is_an_underscore():
    assert parse_startup(startup(options="--search-path=a")).settings == {"search_path": "a"}


def test_a_parameter_wins_over_an_option_wherever_it_stands(tls_server):
    parameters = {"Lineage.X": "parameter", "options": "-c lineage.x=option"}
    with Wire.to(tls_server.port).log_in(**parameters) as direct:
        assert [parse_startup(startup(**parameters)).settings["lineage.x"]] == direct.ask("SHOW lineage.x")


def test_the_last_of_two_users_is_the_one_that_logs_in(tls_server):
    twice = packet(strings("user", "by_scram", "user", "postgres", ""))
    with Wire.to(tls_server.port).send(twice) as direct:
        direct.until("Z")
        assert [parse_startup(twice).user] == direct.ask("SELECT session_user")


def test_names_are_cut_at_63_bytes_and_the_database_defaults_to_the_user():
    parsed = parse_startup(startup(user="u" * 70))
    assert parsed.user == parsed.database == "u" * 63


def test_the_claimed_tenant_and_protocol_options_are_not_settings():
    parsed = parse_startup(startup(options="-c LINEAGE.tenant_id=acme", application_name="a", **{"_pq_.x": "1"}))
    assert (parsed.claimed_tenant, parsed.settings) == ("acme", {"application_name": "a"})


@pytest.mark.parametrize("value", ["database", "true", "on", "1", "false", "F", "no", "OFF", "of", "0"])
def test_a_replication_connection_is_one_that_the_server_takes_for_one(tls_server, value):
    with Wire.to(tls_server.port).log_in(replication=value) as direct:
        assert parse_startup(startup(replication=value)).replication == bool(direct.ask("IDENTIFY_SYSTEM"))


@pytest.mark.parametrize("body", [b"", b"user", b"user\0a", b"user\0a\0", b"user\0a\0x\0\0", b"user\0a\0\0b\0\0"])
def test_a_broken_layout_is_refused(body):
    with pytest.raises(Fatal, match="layout"):
        parse_startup(packet(body))


def test_a_packet_without_a_user_is_refused():
    with pytest.raises(Fatal, match="no user name"):
        parse_startup(startup(user=""))
