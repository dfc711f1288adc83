"""Make shapes. The store keeps a shape once under its key, so the key is a hash of everything in it."""

from __future__ import annotations

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from lineage.model.caching import OBJECT_BYTES_PER_JSON_BYTE, cache_within, size_of
from lineage.model.execution import DatasetChange, Shape
from lineage.model.lineage import Gap, Lineage
from lineage.model.long_sql import cut_masked
from lineage.sqltext import NormalForm

_EMPTY_SHAPE_BYTES = 1500
_NOT_STARTED = Gap("not_started", "The statements before it have yet to decide what its names mean.")


class SizedShape(NamedTuple):
    shape: Shape
    size: int  # about the bytes that it takes in memory


def make_shape(form: NormalForm, lineage: Lineage, changes: Sequence[DatasetChange] = ()) -> Shape:
    return sized_shape(form.fingerprint, form.masked, lineage, changes).shape


def revised(shape: Shape, lineage: Lineage, changes: Sequence[DatasetChange]) -> Shape:
    """The same statement with another lineage."""
    return sized_shape(shape.fingerprint, shape.masked, lineage, changes).shape


def sized_shape(fingerprint: str, masked: str, lineage: Lineage, changes: Sequence[DatasetChange] = ()) -> SizedShape:
    masked = cut_masked(masked)
    content = (fingerprint, masked, lineage, tuple(changes))
    try:
        data = msgspec.json.encode(content)
    except UnicodeEncodeError:  # a lone surrogate
        data = ascii(content).encode()
    key = blake2b(data, digest_size=16).hexdigest()
    shape = Shape(key, fingerprint, masked, lineage.kind, lineage, tuple(changes))
    return SizedShape(shape, OBJECT_BYTES_PER_JSON_BYTE * len(data))


def _size_with_shape(form: NormalForm, *_: Gap) -> int:
    return _EMPTY_SHAPE_BYTES + len(form.masked) + len(form.neutral)


@cache_within(1, _size_with_shape)
def session_shape(form: NormalForm) -> Shape:
    """The shape of a statement that runs no query."""
    return make_shape(form, Lineage.empty("session"))


@cache_within(1, _size_with_shape)
def opaque_shape(form: NormalForm, gap: Gap) -> Shape:
    return make_shape(form, Lineage.opaque(gap.code, gap.detail))


def waiting_shape(form: NormalForm) -> Shape:
    """The shape of a statement that is queued behind others of its connection."""
    return opaque_shape(form, _NOT_STARTED)


@cache_within(2, size_of)
def with_gap(shape: Shape, gap: Gap) -> Shape:
    return revised(shape, shape.lineage.with_gap(gap.code, gap.detail), shape.changes)


@cache_within(1, size_of)
def withheld(shape: Shape, why: Gap) -> Shape:
    """A shape that was analysed without the catalog on purpose. Its tables are then not unknown, only not shown."""
    gaps = [gap for gap in shape.lineage.gaps if gap.code != "unknown_table"]
    return revised(
        shape, msgspec.structs.replace(shape.lineage, gaps=gaps).with_gap(why.code, why.detail), shape.changes
    )
