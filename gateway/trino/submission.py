"""What a POST to /v1/statement says: who asks, with which labels, and what to run. No credential gets past here."""

from __future__ import annotations

import base64
import re
from contextlib import suppress
from email.message import Message
from hashlib import blake2b
from typing import NamedTuple
from urllib.parse import unquote, unquote_plus

import msgspec
import zstandard

from gateway import offload
from gateway.trino.headers import Headers, first, items, trino
from lineage.capture import DIGEST_BYTES
from lineage.model.execution import Json
from lineage.sqltext import Execute, classify, has_too_many_tokens, mask_secrets, may_hold_secret, tokens

MAX_STATEMENT_BYTES = 32 << 20

_LONG_BYTES = 1 << 16
_MAX_CLAIM_BYTES = 1 << 16  # past what a label may hold, so that the label's own limit is the one reported
_MAX_CLAIMS = 256
_MAX_NAME_LENGTH = 256
_LABEL_PREFIX = b"x-lineage-"
_ROLE = re.compile(r"ROLE\{(.+)\}")
_TENANT = b"x-lineage-tenant-id"
_COMPRESSED = "$zstd:"
# Connectors' session properties that change the values which are read. Any other property may hold a secret.
_CHANGE_RESULTS = frozenset(
    {"array_mapping", "decimal_default_scale", "decimal_mapping", "decimal_rounding_mode"}
    | {"timestamp_precision", "unsupported_type_handling"}
)


class _Separated(NamedTuple):
    sql: str
    values: tuple[str, ...] = ()  # the tokens behind USING


class Submission:
    def __init__(self, headers: Headers) -> None:
        self._headers = headers
        self._body = bytearray()
        self._size = 0
        self._too_dense = False
        self._sql: str | None = None
        self._values: tuple[str, ...] = ()

    def feed(self, data: bytes) -> None:
        self._size += len(data)
        if self.oversized:
            self._body.clear()
        else:
            self._body += data

    @property
    def oversized(self) -> int:
        """The size of a statement that is too long to record, else 0."""
        return self._size if self._size > MAX_STATEMENT_BYTES or self._too_dense else 0

    @property
    def is_long(self) -> bool:
        """Reading it could stall every other connection."""
        return len(self._body) > _LONG_BYTES

    def header(self, name: bytes) -> str | None:
        value = first(self._headers, *trino(name))
        return (value or b"")[:_MAX_CLAIM_BYTES].decode("latin-1").strip() or None

    def sql(self) -> str:
        """With its secrets and parameters masked. The first call does the work, and may be made in another thread."""
        if self._sql is None:
            read = offload.call(_read, bytes(self._body), self._charset())
            self._too_dense = read is None
            self._sql, self._values = read or _Separated("")
        return self._sql

    def parameters_digest(self) -> str | None:
        """Of the values that `sql` has taken out."""
        spelt = "\0".join(self._values).encode(errors="replace")
        return blake2b(spelt, digest_size=DIGEST_BYTES).hexdigest() if spelt else None

    def settings(self) -> dict[str, str]:
        """Those that change results. SET TIME ZONE comes back as a session property, which overrides the header."""
        pairs = (_text(item).partition("=") for item in items(self._headers, *trino(b"session")))
        properties = {name.strip(): unquote_plus(value.strip()) for name, _, value in pairs}
        found = {
            "TimeZone": properties.get("time_zone_id") or self.header(b"time-zone"),
            "language": self.header(b"language"),
            "path": self.header(b"path"),
        }
        found |= {name: value for name, value in properties.items() if name.rpartition(".")[2] in _CHANGE_RESULTS}
        known = [(name[:_MAX_NAME_LENGTH], value[:_MAX_NAME_LENGTH]) for name, value in found.items() if value]
        search_path = ".".join(filter(None, (self.header(b"catalog"), self.header(b"schema"))))
        return dict(known[:_MAX_CLAIMS], search_path=search_path.lower()[:_MAX_NAME_LENGTH])

    def prepared(self, sql: str) -> dict[str, str]:
        """Those of the client's prepared statements that `sql` may execute. It sends them all with every query."""
        if first(self._headers, *trino(b"prepared-statement")) is None or "execute" not in sql.lower():
            return {}
        pairs = (item.decode("latin-1").partition("=") for item in items(self._headers, *trino(b"prepared-statement")))
        offered = {unquote_plus(name.strip()): value for name, _, value in pairs}
        texts = {name: _prepared_text(value) for name, value in offered.items() if _mentions(sql, name)}
        return {name: _masked(text) for name, text in texts.items() if text is not None}

    def login(self, principal_field: str = "sub") -> str:
        """Whom the engine has let in. The user header counts last: the engine checks it only later, if at all."""
        scheme, _, credential = (first(self._headers, b"authorization") or b"").partition(b" ")
        authenticated = _authenticated_name(scheme.lower(), credential.strip(), principal_field)
        return authenticated or self.header(b"original-user") or self.header(b"user") or ""

    def role(self) -> str | None:
        """From `X-Trino-Role: system=ROLE%7Badmin%7D,hive=ALL`. ALL and NONE name no single role."""
        chosen = dict(_text(item).partition("=")[::2] for item in items(self._headers, *trino(b"role")))
        selection = chosen.get((self.header(b"catalog") or "").lower(), chosen.get("system", ""))
        role = _ROLE.fullmatch(unquote_plus(selection))
        return role[1][:_MAX_NAME_LENGTH] if role else None

    def claimed_tenant(self) -> str | None:
        value = first(self._headers, _TENANT)
        return None if value is None else unquote(_text(value))

    def labels(self) -> tuple[tuple[str, str], ...]:
        """Names and values, the values still percent-encoded."""
        pairs = [
            (_label_name(name), _text(value))
            for name, value in self._headers
            if name == b"traceparent" or (name.startswith(_LABEL_PREFIX) and name != _TENANT)
        ]
        return tuple(pairs[:_MAX_CLAIMS])

    def client(self) -> Json:
        tags = dict.fromkeys(map(_text, items(self._headers, *trino(b"client-tags"))))
        source = self.header(b"source")
        client = {
            "source": source and source[:_MAX_NAME_LENGTH],
            "tags": [tag[:_MAX_NAME_LENGTH] for tag in tags][:_MAX_CLAIMS],
        }
        return {name: value for name, value in client.items() if value}

    def _charset(self) -> str:
        content_type = first(self._headers, b"content-type") or b""
        if b"=" not in content_type:
            return "utf-8"
        message = Message()
        message["content-type"] = content_type.decode("latin-1")
        return message.get_content_charset("utf-8")


def _read(body: bytes, charset: str) -> _Separated | None:
    """None if it has too many tokens."""
    try:
        text = body.decode(charset, "replace")
    except (LookupError, ValueError):
        text = body.decode(errors="replace")
    if has_too_many_tokens(text, "trino"):
        return None
    sql, values = _separate_parameters(text)
    return _Separated(_masked(sql), values)


def _separate_parameters(sql: str) -> _Separated:
    """`EXECUTE name USING` is Trino's Bind: nothing in its text says whether a value is a secret."""
    lowered = sql.lower()
    if "execute" not in lowered or "using" not in lowered:
        return _Separated(sql)
    if not any(isinstance(command, Execute) for command, _ in classify(sql, "trino")):
        return _Separated(sql)
    code = [token for token in tokens(sql, "trino", elide=True) if token.kind != "comment"]
    using = next((token for token in code if token.key == "using"), None)
    if using is None:
        return _Separated(sql)
    values = tuple(token.key or token.text for token in code if token.start >= using.end)
    return _Separated(f"{sql[: using.end]} ?{sql[code[-1].end :]}", values)


def _masked(sql: str) -> str:
    return mask_secrets(sql, "trino") if may_hold_secret(sql.encode(errors="replace")) else sql


def _mentions(sql: str, name: str) -> bool:
    spelt = name.replace('"', '""')
    return spelt in sql and re.search(rf"(?<!\w){re.escape(spelt)}(?!\w)", sql) is not None


def _prepared_text(value: str) -> str | None:
    text = unquote_plus(value.strip())
    if not text.startswith(_COMPRESSED):
        return text
    try:
        compressed = base64.urlsafe_b64decode(text.removeprefix(_COMPRESSED) + "==")
        plain = zstandard.ZstdDecompressor().stream_reader(compressed).read(MAX_STATEMENT_BYTES + 1)
    except (ValueError, zstandard.ZstdError):
        return None
    return plain.decode(errors="replace") if 0 < len(plain) <= MAX_STATEMENT_BYTES else None


def _authenticated_name(scheme: bytes, credential: bytes, principal_field: str) -> str | None:
    """A token's signature is the engine's to check, and nothing is recorded unless the engine accepts it."""
    with suppress(ValueError, RecursionError, msgspec.DecodeError):
        if scheme == b"basic":
            return base64.b64decode(credential + b"==").partition(b":")[0].decode("latin-1")
        if scheme == b"bearer":
            return _principal(credential, principal_field)
    return None


def _principal(token: bytes, principal_field: str) -> str | None:
    """A service's token has no `email`, and Trino lets it in by another authenticator, whose field is `sub`.

    With refresh tokens on, Trino hands its clients a token of five parts that only it can decrypt. That names nobody.
    """
    _, payload, _ = token.split(b".")
    claims = msgspec.json.decode(base64.urlsafe_b64decode(payload + b"=="), type=dict[str, object])
    names = (claims.get(field) for field in (principal_field, "sub"))
    return next((name for name in names if name and isinstance(name, str)), None)


def _label_name(header: bytes) -> str:
    """`x-lineage-user-question` is `user_question`; the column in `x-lineage-note.net-price` keeps its hyphen."""
    label, dot, column = _text(header.removeprefix(_LABEL_PREFIX)).partition(".")
    return label.replace("-", "_") + dot + column


def _text(value: bytes) -> str:
    """Clients that forget to percent-encode send UTF-8 or, from Python, Latin-1."""
    value = value[:_MAX_CLAIM_BYTES]
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value.decode("latin-1")
