"""Make shapes. The store keeps a shape once under its key, so the key is a hash of everything in it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from lineage.model.execution import DatasetChange, Shape
from lineage.model.lineage import Gap, Lineage
from lineage.sqltext import NormalForm

_NOT_STARTED = Gap("not_started", "The statements before it have yet to decide what its names mean.")


class SizedShape(NamedTuple):
    shape: Shape
    size: int  # in bytes, as JSON


def make_shape(form: NormalForm, lineage: Lineage, changes: Sequence[DatasetChange] = ()) -> Shape:
    return sized_shape(form.fingerprint, form.masked, lineage, changes).shape


def revised(shape: Shape, lineage: Lineage, changes: Sequence[DatasetChange]) -> Shape:
    """The same statement with another lineage."""
    return sized_shape(shape.fingerprint, shape.masked, lineage, changes).shape


def sized_shape(fingerprint: str, masked: str, lineage: Lineage, changes: Sequence[DatasetChange] = ()) -> SizedShape:
    content = (fingerprint, masked, lineage, tuple(changes))
    try:
        data = msgspec.json.encode(content)
    except UnicodeEncodeError:  # a lone surrogate
        data = ascii(content).encode()
    key = blake2b(data, digest_size=16).hexdigest()
    return SizedShape(Shape(key, fingerprint, masked, lineage.kind, lineage, tuple(changes)), len(data))


@lru_cache(maxsize=1024)
def session_shape(form: NormalForm) -> Shape:
    """The shape of a statement that runs no query."""
    return make_shape(form, Lineage.empty("session"))


@lru_cache(maxsize=256)
def opaque_shape(form: NormalForm, gap: Gap) -> Shape:
    return make_shape(form, Lineage.opaque(gap.code, gap.detail))


def waiting_shape(form: NormalForm) -> Shape:
    """The shape of a statement that is queued behind others of its connection."""
    return opaque_shape(form, _NOT_STARTED)


@lru_cache(maxsize=256)
def with_gap(shape: Shape, gap: Gap) -> Shape:
    return revised(shape, shape.lineage.with_gap(gap.code, gap.detail), shape.changes)
