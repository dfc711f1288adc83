"""The gateway's own JWTs, and the secret that signs them."""

from __future__ import annotations

import os
import secrets
import tempfile
import time
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import jwt
from jwt.warnings import InsecureKeyLengthWarning

from gateway.errors import GatewayError
from gateway.jwt_settings import JwtSettings

ALGORITHM = "HS256"
STRONG_SECRET_LENGTH = 32

_SECRET_FILE = "jwt-secret"

warnings.simplefilter("ignore", InsecureKeyLengthWarning)  # `serve` says so once, in its log.


def make_data_directory(directory: Path) -> None:
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise GatewayError(f"cannot use {directory} as the data directory: {error.strerror}") from None


def signing_secret(settings: JwtSettings, data_dir: Path) -> str:
    """The configured secret, else the one in the data directory, which is made on first use."""
    if settings.secret:
        return settings.secret
    path = data_dir / _SECRET_FILE
    if not path.exists():
        make_data_directory(data_dir)
        _create_secret(path)
    if secret := path.read_text(errors="replace").strip():
        return secret
    raise GatewayError(f"{path} is empty; remove it to have a new secret made")


def mint(settings: JwtSettings, data_dir: Path, tenant: str, seconds: int, scopes: Sequence[str] = ()) -> str:
    now = int(time.time())
    claims = {"tenant_id": tenant, "iat": now, "exp": now + seconds, "iss": settings.issuer, "aud": settings.audience}
    claims["scope"] = " ".join(dict.fromkeys(scopes)) or None
    present = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(present, signing_secret(settings, data_dir), ALGORITHM)


def _create_secret(path: Path) -> None:
    """The file appears whole or not at all, and the first of several processes wins."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_urlsafe(48), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
