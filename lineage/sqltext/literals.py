"""What a string or a name stands for, once its quotes and escapes are read."""

from __future__ import annotations

import re

from lineage.model.names import Dialect
from lineage.sqltext.lexer import ASCII_LOWER, Token
from lineage.sqltext.patterns import BLANKS, CONTINUATION, ESCAPE_STRING, STANDARD_STRING

_NAME_BYTES = 63
_STANDARD_PART = re.compile(rf"(?:{CONTINUATION})?({STANDARD_STRING})")
_ESCAPE_PART = re.compile(rf"(?:{CONTINUATION})?({ESCAPE_STRING})")
_BACKSLASH = re.compile(rb"''|\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|(.))", re.S)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}
_PATH_ELEMENT = re.compile(r'"((?:[^"]|"")*+)"|([^, \t\n\r\f\v]++)')
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")


def string_value(token: Token, backslash: bool = False) -> str:
    """The value of a `string` token."""
    text = token.text
    if text[0] == "$":
        tag = text.index("$", 1) + 1
        return text[tag:-tag]
    prefix = text[: text.index("'")].lower()
    if prefix == "e" or (backslash and prefix in ("", "n")):
        body, _ = _joined(_ESCAPE_PART, text, len(prefix))
        raw = _BACKSLASH.sub(_unescaped, body.encode(errors="replace"))
        return _paired(raw)
    body, rest = _joined(_STANDARD_PART, text, len(prefix))
    body = body.replace("''", "'")
    return _unicode(body, rest) if prefix == "u&" else body


def name_value(token: Token, dialect: Dialect) -> str:
    """A `word` or `quoted` token as the engine folds it."""
    if dialect == "trino":
        return spelling(token).lower()
    return _truncated(token.key or spelling(token))


def spelling(token: Token) -> str:
    """A `word` or `quoted` token without its quotes, in the case in which it was written."""
    if token.kind != "quoted":
        return token.text
    start, end = token.text.index('"'), token.text.rindex('"')
    body = token.text[start + 1 : end].replace('""', '"')
    return _unicode(body, token.text[end + 1 :]) if start else body


def quote_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def parse_search_path(value: str) -> tuple[str, ...]:
    """The schemas that a value of search_path names, in order. `$user` is left as it is."""
    names = (quoted.replace('""', '"') or bare.translate(ASCII_LOWER) for quoted, bare in _PATH_ELEMENT.findall(value))
    return tuple(_truncated(name) for name in names if name)


def _truncated(name: str) -> str:
    if name.isascii():
        return name[:_NAME_BYTES]
    return name.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")


def _joined(part: re.Pattern[str], text: str, position: int) -> tuple[str, str]:
    """The bodies of a continued string as one, and the text after them."""
    bodies = []
    while match := part.match(text, position):
        bodies.append(match[1][1:-1])
        position = match.end()
    return "".join(bodies), text[position:]


def _unescaped(match: re.Match[bytes]) -> bytes:
    octal, byte, short, long, other = match.groups()
    if octal or byte:
        return bytes([int(octal, 8) & 0xFF if octal else int(byte, 16)])
    if short or long:
        return _character(short or long).encode(errors="surrogatepass")
    return _CONTROLS.get(other, other) if other else b"'"


def _unicode(body: str, uescape: str) -> str:
    mark = uescape[-2] if uescape.strip(BLANKS) else "\\"
    escape = re.compile("{0}(?:{0}|([0-9a-fA-F]{{4}})|[+]([0-9a-fA-F]{{6}}))".format(re.escape(mark)))
    text = escape.sub(lambda match: _character(digits) if (digits := match[1] or match[2]) else mark, body)
    return _paired(text.encode(errors="surrogatepass"))


def _character(digits: str | bytes) -> str:
    code = int(digits, 16)
    return chr(code) if code <= 0x10FFFF else "\ufffd"


def _paired(raw: bytes) -> str:
    """Decode UTF-8 in which two escapes may have spelled one character as a surrogate pair."""
    try:
        return raw.decode(errors="surrogatepass").encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        return raw.decode(errors="replace")
