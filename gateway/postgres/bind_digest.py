"""Tells Binds apart by their values, without keeping any."""

from __future__ import annotations

from hashlib import blake2b

from gateway.postgres import wire
from lineage.capture import DIGEST_BYTES


def digest_of_bind(body: bytes) -> bytes | None:
    """None for a Bind that has no values, or of which only the start was read."""
    _portal, _statement, parameters = body.split(b"\0", 2)
    formats_end = 2 + 2 * int.from_bytes(parameters[:2])
    values = wire.bind_values(parameters)
    values_end = formats_end + 2 + sum(4 + len(value or b"") for value in values)
    if not values or values_end + 2 > len(parameters):  # A whole Bind goes on with the formats of its result.
        return None
    # The formats are left out. Drivers spell "all text" in three ways, and a string has the same bytes in either.
    return blake2b(parameters[formats_end:values_end], digest_size=DIGEST_BYTES).digest()
