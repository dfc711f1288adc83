"""Reads the text files that users write."""

from __future__ import annotations

from pathlib import Path

from gateway.errors import GatewayError
from lineage.model.text import decode


def read_text(path: Path) -> str:
    try:
        return decode(path.read_bytes())
    except OSError as error:
        raise GatewayError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise GatewayError(f"{path} is not UTF-8 text (at byte {error.start})") from None
