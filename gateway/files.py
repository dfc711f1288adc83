"""Reads the text files that users write."""

from __future__ import annotations

import codecs
from pathlib import Path

from gateway.errors import GatewayError


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise GatewayError(f"cannot read {path}: {error.strerror}") from None


def decode(content: bytes, name: str) -> str:
    """UTF-8, or UTF-16 with a byte order mark, as Windows editors and shells save it."""
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        raise GatewayError(f"{name} is not UTF-8 text (at byte {error.start})") from None
