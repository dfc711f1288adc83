"""The MCP SDK's own OAuth client finds the identity provider from /mcp, and signs in."""

import asyncio
import json
import time

import httpx
import httpx2
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from mcp.client.auth.extensions.client_credentials import ClientCredentialsOAuthProvider
from starlette.testclient import TestClient

from gateway.api.app import create_app
from gateway.api.auth import Authenticator
from gateway.api.settings import ApiSettings
from gateway.jwt_settings import JwtSettings
from lineage.service import Service
from tests.support.receivers import HttpReceiver

METADATA = "/.well-known/oauth-protected-resource"
PROVIDER = JwtSettings(jwks_url="https://idp.example/keys", issuer="https://idp.example")


class IdentityProvider(HttpReceiver):
    key = ec.generate_private_key(ec.SECP256R1())

    def answer(self, request):
        if request.path == "/keys":
            return 200, {"keys": [jwt.get_algorithm_by_name("ES256").to_jwk(self.key.public_key(), as_dict=True)]}
        if request.path == "/issue":
            audience = httpx.QueryParams(request.body.decode())["resource"]
            claims = {"iss": self.url, "aud": audience, "tenant_id": "acme", "exp": time.time() + 600}
            return 200, {"access_token": jwt.encode(claims, self.key, "ES256"), "token_type": "Bearer"}
        endpoints = {"authorization_endpoint": f"{self.url}/authorize", "token_endpoint": f"{self.url}/issue"}
        return 200, {"issuer": self.url, "response_types_supported": ["code"], **endpoints}


class NoStorage:
    async def get_tokens(self):
        return None

    async def set_tokens(self, tokens):
        pass

    get_client_info, set_client_info = get_tokens, set_tokens


def app_of(directory, jwt_settings, **settings):
    return create_app(Service(None, directory), Authenticator(jwt_settings, "s" * 32), ApiSettings(**settings), None)


def test_a_client_that_knows_only_the_url_signs_in_and_lists_the_tools(tmp_path):
    url = "http://127.0.0.1:8000/mcp"  # The app is called directly, so nothing listens there.

    async def list_tools(app, issuer):
        auth = ClientCredentialsOAuthProvider(url, NoStorage(), "agent", "secret", issuer=issuer)
        mounts = {url.removesuffix("/mcp"): httpx2.ASGITransport(app)}
        async with app.router.lifespan_context(app), httpx2.AsyncClient(mounts=mounts, auth=auth) as client:
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
            return await client.post(url, json=message, headers={"Accept": "application/json, text/event-stream"})

    with IdentityProvider() as provider:
        settings = JwtSettings(jwks_url=f"{provider.url}/keys", issuer=provider.url, audience=url)
        reply = asyncio.run(list_tools(app_of(tmp_path, settings), provider.url))
    assert "trace_lineage" in {tool["name"] for tool in json.loads(reply.content)["result"]["tools"]}


def test_behind_a_proxy_the_public_url_is_the_resource(tmp_path):
    with TestClient(app_of(tmp_path, PROVIDER, public_url="https://lineage.example/")) as client:
        challenge = client.post("/mcp").headers["WWW-Authenticate"]
        assert challenge == f'Bearer resource_metadata="https://lineage.example{METADATA}/mcp"'
        for path in (METADATA, f"{METADATA}/mcp"):
            found = client.get(path).json()
            assert found["resource"] == "https://lineage.example/mcp"
            assert found["authorization_servers"] == [PROVIDER.issuer]


@pytest.mark.parametrize("settings", [JwtSettings(issuer=PROVIDER.issuer), JwtSettings(jwks_url=PROVIDER.jwks_url)])
def test_with_no_provider_to_name_the_metadata_says_what_to_set(tmp_path, settings):
    with TestClient(app_of(tmp_path, settings)) as client:
        assert client.post("/mcp").headers["WWW-Authenticate"] == "Bearer"
        reply = client.get(f"{METADATA}/mcp")
    assert (reply.status_code, "jwt.issuer" in reply.json()["detail"]) == (404, True)
