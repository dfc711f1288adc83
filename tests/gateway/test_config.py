import re
from pathlib import Path

import pytest

from gateway.config import load_settings, unused_variables
from gateway.config.convert import key_paths
from gateway.config.upstreams import RELAY_SETTINGS, upstream_keys
from gateway.errors import GatewayError
from gateway.settings import Settings

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "config" / "gateway.toml"
POSTGRES = "postgresql://reader:hunter2@db:5432/shop"


@pytest.fixture
def load(tmp_path):
    def load(text="", flags=None, encoding="utf-8", **variables):
        (tmp_path / "gateway.toml").write_bytes(text.encode(encoding))
        environ = {f"LINEAGE_{name}": value for name, value in variables.items()}
        return load_settings(str(tmp_path / "gateway.toml"), flags, environ)

    return load


def test_defaults_listen_on_loopback():
    settings = load_settings(flags={"postgres": POSTGRES, "trino": "http://reader@host:8080"}, environ={})
    assert settings.upstreams["postgres"].relay.listen == ("127.0.0.1", 6543)
    assert settings.upstreams["trino"].relay.listen == ("127.0.0.1", 8543)
    assert settings.api.listen == ("127.0.0.1", 8000)
    assert settings.store_location == "lineage-data/store.sqlite"


def test_flags_override_variables_which_override_the_file(load):
    text = '[api]\nlisten = "file:1"\npublic_metrics = true'
    assert load(text).api.listen == ("file", 1)
    assert load(text, API_LISTEN="").api.listen == ("file", 1)
    assert load(text, API_LISTEN="[::1]:2").api.listen == ("::1", 2)
    api = load(text, {"api_listen": "flag:3"}, API_LISTEN="variable:2").api
    assert (api.listen, api.public_metrics) == (("flag", 3), True)


def test_variables_reach_every_kind_of_key(load):
    settings = load(
        '[upstreams.eu-west]\nurl = "postgres://file/db"',
        ENABLED="False",
        PARSE_SQL=" no\r",
        LITERALS="MASK",
        JWKS_URL="https://idp/keys",
        JWT_SECRET="s",
        JOURNAL_MAX_BYTES="1000000",
        GRAPH_DERIVED="a.*, b.*",
        TENANTS_LOGINS='{"Bi": "acme"}',
        UPSTREAMS_EU_WEST_URL=POSTGRES,
        TRINO_URL="https://host",
        UPSTREAMS_TRINO_KEEP_HOST="0",
    )
    assert (settings.enabled, settings.analysis.parse_sql, settings.recorder.literals) == (False, False, "mask")
    assert (settings.jwt.jwks_url, settings.jwt.secret) == ("https://idp/keys", "s")
    assert (settings.journal.max_bytes, settings.graph.derived) == (1_000_000, ("a.*", "b.*"))
    assert settings.tenants.logins == {"Bi": "acme"}
    assert settings.engines["eu-west"].url == POSTGRES
    assert (settings.engines["trino"].port, settings.upstreams["trino"].relay.keep_host) == (443, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read(load, encoding):
    assert load('[tenants]\r\ndefault = "café"\r\n', encoding=encoding).tenants.default == "café"


def test_a_relative_path_starts_at_the_file(load, tmp_path):
    settings = load('data_dir = "data"\nstore = "postgresql://db/x"\n[api]\ntls_certificate = "api.pem"')
    assert (settings.data_dir, settings.api.tls_certificate) == (tmp_path / "data", str(tmp_path / "api.pem"))
    assert settings.store == "postgresql://db/x"
    assert load(flags={"data_dir": "data"}).data_dir == Path("data")


def test_a_listen_address_alone_makes_no_upstream(load):
    assert list(load(POSTGRES=POSTGRES, TRINO_LISTEN="0.0.0.0:8543").upstreams) == ["postgres"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("enabeld = true", "enabeld: unknown key; did you mean `enabled`?"),
        ("[tenant]", "tenant: unknown key; did you mean `tenants`?"),
        ("[tenants]\nSHARED = 'x'", "tenants.SHARED: unknown key; did you mean `shared`?"),
        ("parse_sql = false", "did you mean `analysis.parse_sql`?"),
        ("[graph.datasets.'a.b.c.d']\ntag = []", 'graph.datasets."a.b.c.d".tag: unknown key; did you mean `tags`?'),
        ("[upstreams.a]\nulr = 'http://h'", "upstreams.a.ulr: unknown key; did you mean `url`?"),
        (f"[upstreams.a]\nurl = '{POSTGRES}'\nlisen = 'h:1'", "did you mean `listen`?"),
        ("[upstreams.a]\nlisten = 'h:1'", "upstreams.a: needs `url`"),
        ("[upstreams.'a.b']\nurl = 'http://h'", "an upstream's name may hold"),
        ("[upstreams.a]\nurl = 'mysql://u:hunter2@h'", "upstreams.a.url: expected a URL such as postgresql://"),
        ("[upstreams.a]\nurl = 'postgres://u:hunter2/x@h'", "host or port is not valid"),
        ("[upstreams.a]\nurl = 'http://h'\ncatalogs.pg = 'shop'", "catalogs.pg: expected UPSTREAM.DATABASE"),
        (f"[upstreams.a]\nurl = '{POSTGRES}'\nrequire_tls = true", "upstreams.a: require_tls needs tls_certificate"),
        ("upstreams = 3", "upstreams: expected a table"),
        ("api = []", "api: expected a table"),
        ("[api]\nlisten = 80000", "api.listen: expected HOST:PORT"),
        ("[api]\nwait_seconds = nan", "api.wait_seconds: expected a finite number"),
        ("[journal]\nmax_bytes = true", "journal.max_bytes: expected a number"),
        ("[labels.logins.bi]\nagent = 'x'", "logins.bi: agent: not a label"),
        ("[labels.logins.bi]\nconsumer = 'x'", "logins.bi: consumer: not dashboard:NAME"),
        ("[labels.logins.bi]\ntenant_id = 'x'", "a login's tenant is set in [tenants.logins]"),
        ("[journal]\non_full = 'drop'", "journal.on_full: expected 'continue' or 'refuse'"),
        ("[tenants.logins]\nbi = 7", "tenants.logins.bi: expected a valid string"),
        ("[tenants", "is not valid TOML"),
    ],
)
def test_a_wrong_file_names_the_key_and_never_a_password(load, text, message):
    with pytest.raises(GatewayError, match=r"gateway\.toml") as error:
        load(text)
    assert message in str(error.value)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"ENABLED": "maybe"}, "LINEAGE_ENABLED: expected true or false"),
        ({"PARSE_SQLL": "false"}, "LINEAGE_PARSE_SQLL: unknown variable; did you mean LINEAGE_PARSE_SQL?"),
        ({"JOURNAL_MAX_BYTES": "1"}, "LINEAGE_JOURNAL_MAX_BYTES): max_bytes must be at least"),
        ({"flags": {"api_listen": "h:70000"}}, "--api-listen: expected HOST:PORT"),
        ({"flags": {"postgres": "http://h"}}, "--postgres: expected a URL such as postgresql://"),
        ({"flags": {"data_dir": ""}}, "--data-dir: cannot be empty"),
    ],
)
def test_a_wrong_variable_or_flag_is_named(load, arguments, message):
    with pytest.raises(GatewayError, match=re.escape(message)):
        load(**arguments)


def test_an_unrelated_variable_is_only_reported():
    environ = {"LINEAGE_GATEWAY_SERVICE_PORT": "80", "LINEAGE_ENABLED": "true", "HOME": "/"}
    assert unused_variables(load_settings(environ=environ), environ) == ["LINEAGE_GATEWAY_SERVICE_PORT"]


def test_the_example_loads_and_its_comments_show_the_defaults(load, tmp_path):
    settings = load(EXAMPLE.read_text())
    assert list(settings.upstreams) == ["postgres", "warehouse", "trino"]
    assert settings.tenants.tenant_for("acme_bi") == ("acme-corp", ())
    uncommented, count = re.subn(r"^# (\w+ = )", r"\1", EXAMPLE.read_text(), flags=re.MULTILINE)
    assert count > 10
    assert load(uncommented) == settings


def test_every_key_is_documented():
    pages = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    paths = [*key_paths(Settings), *(key for dialect in RELAY_SETTINGS for key in upstream_keys(dialect))]
    assert [path for path in paths if not re.search(rf"(?m)[`.\[]{path[-1]}[`.\]]|^{path[-1]} = ", pages)] == []
