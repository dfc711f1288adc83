"""Tokens, with a real HTTP server in the identity provider's place."""

import time

import jwt
import pytest

from gateway.api import auth
from gateway.api.auth import Authenticator
from gateway.jwt_settings import JwtSettings
from gateway.tokens import mint, signing_secret
from lineage.model.errors import Unauthorized, Unavailable
from tests.support.provider import KEYS, Provider, running_provider
from tests.support.waiting import wait_for

SECRET = "s" * 64


def bearer(key=SECRET, algorithm="HS256", kid=None, **claims):
    claims = {"tenant_id": "acme", "exp": time.time() + 86_400, **claims}
    present = {name: value for name, value in claims.items() if value is not None}
    return "Bearer " + jwt.encode(present, key, algorithm, {"kid": kid} if kid else None)


def issued(signer, **claims):
    return bearer(*KEYS[signer], **{"kid": signer, "iss": "idp", "aud": "lineage", **claims})


class TrustedProvider(Provider):
    def authenticator(self, **settings):
        return Authenticator(JwtSettings(jwks_url=self.keys_url, issuer="idp", audience="lineage", **settings), SECRET)


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setattr(auth, "_FETCH_PAUSE", 0.01)
    with running_provider(TrustedProvider) as server:
        yield server


def refuses(authenticator, header):
    try:
        authenticator.tenant(header)
    except Unauthorized:
        return True
    return False


def test_the_secret_is_made_once_and_kept_private(tmp_path):
    secret = signing_secret(JwtSettings(), tmp_path / "data")
    assert signing_secret(JwtSettings(), tmp_path / "data") == secret != signing_secret(JwtSettings(), tmp_path / "b")
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "data").iterdir()] == [0o600]


def test_a_minted_token_is_accepted_whatever_issuer_and_audience_are_set(provider, tmp_path):
    settings = JwtSettings(SECRET, issuer="idp", audience="lineage")
    header = f"bearer  {mint(settings, tmp_path, '*', 60)}"
    assert Authenticator(settings, SECRET).tenant(header) == provider.authenticator().tenant(header) == "*"
    assert refuses(Authenticator(settings, SECRET), bearer(iss="other", aud="lineage"))


@pytest.mark.parametrize(
    ("header", "reason"),
    [
        (None, "Send a token"),
        ("Basic YTpi", "Send a token"),
        ("Bearer not.a.token", "not valid"),
        ("Bearer é", "not valid"),
        (bearer(key="t" * 64), "not valid"),
        (bearer(key=None, algorithm="none"), "not valid"),
        (bearer(algorithm="HS512"), "not valid"),
        (issued("first"), "not valid"),
        (bearer(exp=1), "expired"),
        (bearer(exp=[]), "not valid"),
        (bearer(nbf=time.time() + 9000), "not valid yet"),
        (bearer(exp=None), "no `exp`"),
        (bearer(tenant_id=None), "no `tenant_id`"),
        (bearer(tenant_id=""), "does not name a tenant"),
        (bearer(tenant_id=["acme"]), "does not name a tenant"),
    ],
    ids=range(15),
)
def test_a_bad_token_is_refused_with_the_reason(header, reason):
    with pytest.raises(Unauthorized, match=reason):
        Authenticator(JwtSettings(), SECRET).tenant(header)


def test_a_providers_keys_are_fetched_once(provider):
    authenticator = provider.authenticator(tenant_claim="org")
    assert [authenticator.tenant(issued("first", org="globex")) for _ in range(3)] == ["globex"] * 3
    assert authenticator.tenant(issued("first", org="globex", kid=None)) == "globex"
    assert provider.requests == 1


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"iss": "other"}, "another issuer"),
        ({"iss": None}, "no `iss`"),
        ({"aud": "other"}, "another audience"),
        ({"aud": None}, "no `aud`"),
        ({"exp": 1}, "expired"),
        ({"kid": "second"}, "not valid"),
        ({"kid": "third"}, "unknown key"),
    ],
)
def test_a_providers_token_is_checked(provider, claims, reason):
    provider.published = ("first", "second")
    with pytest.raises(Unauthorized, match=reason):
        provider.authenticator().tenant(issued("first", **claims))


def test_a_new_key_works_at_once(provider):
    authenticator = provider.authenticator()
    assert refuses(authenticator, issued("second"))
    provider.published = ("second",)
    assert authenticator.tenant(issued("second")) == "acme"
    assert refuses(authenticator, issued("first"))


def test_a_withdrawn_key_stops_working(provider):
    authenticator = provider.authenticator(jwks_refresh_seconds=0.05)
    assert authenticator.tenant(issued("first")) == "acme"
    provider.published = ("second",)
    assert wait_for(lambda: refuses(authenticator, issued("first")))


def test_known_keys_outlast_an_outage(provider, caplog):
    authenticator = provider.authenticator(jwks_refresh_seconds=0.01)
    authenticator.tenant(issued("first"))
    provider.published = ()
    wait_for(lambda: authenticator.tenant(issued("first")) and provider.requests > 3)
    with pytest.raises(Unavailable):
        authenticator.tenant(issued("second"))
    assert authenticator.tenant(bearer()) == "acme"
    assert caplog.text.count("cannot fetch") == 1
