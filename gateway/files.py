"""Reads the text files that users write."""

from __future__ import annotations

from pathlib import Path

from gateway.errors import GatewayError
from lineage.model import text


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes(), str(path))
    except OSError as error:
        raise GatewayError(f"cannot read {path}: {error.strerror}") from None


def decode(content: bytes, name: str) -> str:
    try:
        return text.decode(content)
    except UnicodeDecodeError as error:
        raise GatewayError(f"{name} is not UTF-8 text (at byte {error.start})") from None
