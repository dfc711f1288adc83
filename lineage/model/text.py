"""Text files as users' editors and shells save them."""

from __future__ import annotations

import codecs


def decode(data: bytes) -> str:
    """The text of a file in UTF-8 or UTF-16, with or without a byte order mark, and with `\\n` for line ends."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif 0 in data[:2] and len(data) > 1:
        encoding = "utf-16-le" if data[0] else "utf-16-be"
    else:
        encoding = "utf-8-sig"
    return data.decode(encoding).replace("\r\n", "\n")
