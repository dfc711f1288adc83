"""Copies of the helpers that this version's parts need, as they were when the version was made.

The originals describe the newest format and may change with it. A store of version 1 must still be converted in the
same way then, because the next version's parts start from the result.
"""

from __future__ import annotations

import json
import re
import struct
import zlib
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_NAME_PART = re.compile(r'"((?:[^"]|"")*)"(?=\.|\Z)|([^.]*)')
_DBT_SUFFIX = re.compile(r"(?<=\S)__dbt_(?:tmp|backup)\d*\b")
_TYPE_NUMBERS = {"dataset": 0, "derivation": 1, "question": 8, "test": 12}


def clean(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def ident(*parts: str) -> int:
    text = "\0".join(map(clean, parts))
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


def node_key(node_type: str, name: str) -> int:
    return _TYPE_NUMBERS[node_type] << 59 | ident(f"{node_type}:{name}") % (1 << 59)


def encode(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def decode(data: bytes) -> Any:
    """Raises ValueError for damaged data."""
    try:
        return json.loads(zlib.decompress(data) if data[:1] == b"H" else data)
    except zlib.error as error:
        raise ValueError("damaged JSON") from error


def pack(numbers: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def unpack(data: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(data) // 8}q", data)


def dotted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' if "." in part or part[:1] == '"' else part for part in parts)


def split_dotted(name: str) -> list[str]:
    if '"' not in name:
        return name.split(".")
    parts: list[str] = []
    position = 0
    while position <= len(name) and (match := _NAME_PART.match(name, position)):
        parts.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        position = match.end() + 1
    return parts


def model_name(text: str) -> str:
    """With each of dbt's temporary names turned into the name of its model."""
    return _DBT_SUFFIX.sub("", text)
