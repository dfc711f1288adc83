"""From a request's bearer token to its tenant and scopes."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any, NamedTuple

import jwt
from jwt.types import Options

from gateway.attribution import ANY_TENANT, is_tenant_name
from gateway.jwt_settings import JwtSettings
from gateway.tokens import ALGORITHM
from lineage.model.errors import Forbidden, Unauthorized, Unavailable

log = logging.getLogger(__name__)

_PUBLIC_KEY_ALGORITHMS = ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA")
_FETCH_PAUSE = 1.0  # seconds; tokens with unknown key ids must not turn into a flood at the provider
_OUTAGE_GRACE = 3600.0  # seconds for which known keys outlast a provider that cannot be reached
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet.",
    jwt.InvalidIssuerError: "The token is from another issuer.",
    jwt.InvalidAudienceError: "The token is for another audience.",
}


class Grant(NamedTuple):
    """What a valid token says."""

    tenant: str
    scopes: frozenset[str]


class Authenticator:
    """Accepts the gateway's own tokens and, if one is configured, an identity provider's. It may block."""

    def __init__(self, settings: JwtSettings, secret: str) -> None:
        self._settings = settings
        self._secret = secret
        self._keys = KeySet(settings.jwks_url, settings.jwks_refresh_seconds) if settings.jwks_url else None

    @property
    def provider(self) -> str | None:
        """The issuer from which a client can get a token. With no keys of a provider, `issuer` is the gateway's own."""
        return self._settings.issuer if self._keys else None

    def tenant(self, authorization: str | None, scope: str | None = None) -> str:
        """The tenant whose lineage an `Authorization` header may read, or use `scope` on; `*` stands for all."""
        grant = self.grant(authorization)
        if "traces" in grant.scopes:  # Every agent holds a copy, and must not learn what other users asked.
            raise Forbidden("A token with the scope `traces` can only send spans. Make another one for reading.")
        if scope is not None and scope not in grant.scopes:
            raise Forbidden(f"This needs a token with the scope `{scope}`: `lineage-gateway token --scope {scope}`.")
        return grant.tenant

    def tenant_of_spans(self, authorization: str | None) -> str:
        grant = self.grant(authorization)
        if "traces" not in grant.scopes:
            raise Forbidden("Spans need a token with the scope `traces`: `lineage-gateway token --scope traces`.")
        if grant.tenant == ANY_TENANT:
            raise Forbidden("Spans label the statements of one tenant, so an all-tenants token cannot send them.")
        return grant.tenant

    def grant(self, authorization: str | None) -> Grant:
        scheme, _, token = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token:
            raise Unauthorized("Send a token as `Authorization: Bearer TOKEN`. `lineage-gateway token` makes one.")
        try:
            grant = self._claimed(token.strip())
        except jwt.MissingRequiredClaimError as error:
            raise Unauthorized(f"The token has no `{error.claim}` claim.") from None
        except (jwt.PyJWTError, TypeError, ValueError, OverflowError) as error:
            raise Unauthorized(_REASONS.get(type(error), "The token is not valid.")) from None
        if isinstance(grant.tenant, str) and (grant.tenant == ANY_TENANT or is_tenant_name(grant.tenant)):
            return grant
        raise Unauthorized("The token does not name a tenant.")

    def _claimed(self, token: str) -> Grant:
        # The algorithm chooses the kind of key, so a provider's public key can never serve as a shared secret.
        header = jwt.get_unverified_header(token)
        algorithm = header.get("alg")
        expected = {"issuer": self._settings.issuer, "audience": self._settings.audience}
        if self._keys is None:
            return _verified("tenant_id", token, self._secret, ALGORITHM, expected)
        if algorithm not in _PUBLIC_KEY_ALGORITHMS:
            return _verified("tenant_id", token, self._secret, ALGORITHM, {})  # `expected` is the provider's.
        key = self._keys.find(header.get("kid")).key
        return _verified(self._settings.tenant_claim, token, key, algorithm, expected)


def _verified(tenant_claim: str, token: str, key: Any, algorithm: str, expected: dict[str, Any]) -> Grant:
    """Checks the signature and the times, but not the tenant's name. An issuer's clock may be ahead in `iat`."""
    options: Options = {"require": ["exp", tenant_claim], "verify_iat": False, "verify_aud": bool(expected)}
    claims = jwt.decode(token, key, [algorithm], options, **expected)
    scope = claims.get("scope") or ()  # OAuth has words with blanks between them, and some providers a list.
    return Grant(claims[tenant_claim], frozenset(scope.split() if isinstance(scope, str) else scope))


class KeySet:
    """An identity provider's signing keys, fetched again when they are old or when a token names a new one."""

    def __init__(self, url: str, refresh_seconds: float) -> None:
        self._url = url
        self._refresh_seconds = refresh_seconds
        self._lock = threading.Lock()
        self._keys: list[jwt.PyJWK] = []
        self._fetched = self._tried = float("-inf")
        self._failing = False

    def find(self, key_id: str | None) -> jwt.PyJWK:
        asked = time.monotonic()
        if self._known(key_id) is None or asked - self._fetched > self._refresh_seconds:
            self._refresh(asked)
        key = self._known(key_id)
        if self._failing and (key is None or asked - self._fetched > self._refresh_seconds + _OUTAGE_GRACE):
            raise Unavailable("The identity provider's keys cannot be fetched.")
        if key is None:
            raise Unauthorized("The token is signed by an unknown key.")
        return key

    def _known(self, key_id: str | None) -> jwt.PyJWK | None:
        keys = self._keys
        if key_id is None and len(keys) == 1:
            return keys[0]
        return next((key for key in keys if key.key_id == key_id), None)

    def _refresh(self, asked: float) -> None:
        """Fetch the keys, unless another thread has done so since `asked`.

        Fetches are at least `_FETCH_PAUSE` apart. A caller sleeps out the pause, since its token may be signed with a
        key that the provider added a moment ago. While the provider is failing, nobody waits.
        """
        if not self._lock.acquire(blocking=not self._failing):
            return
        try:
            pause = self._tried + _FETCH_PAUSE - time.monotonic()
            if self._tried < asked and not (self._failing and pause > 0):
                time.sleep(max(pause, 0))
                self._fetch()
        finally:
            self._lock.release()

    def _fetch(self) -> None:
        import httpx  # Slow to load, and most gateways have no identity provider.

        try:
            document = httpx.get(self._url, timeout=5, follow_redirects=True).raise_for_status().json()
            self._keys = [key for key in jwt.PyJWKSet(document["keys"]).keys if key.public_key_use in ("sig", None)]
        except (httpx.HTTPError, httpx.InvalidURL, jwt.PyJWTError, ValueError, LookupError, TypeError) as error:
            if not self._failing:
                log.warning("cannot fetch the identity provider's keys from jwt.jwks_url: %s", type(error).__name__)
            self._failing = True
        else:
            self._failing = False
            self._fetched = time.monotonic()
        self._tried = time.monotonic()
