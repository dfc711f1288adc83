"""What `forget` takes out, as the store and the recorder both need to know it."""

from __future__ import annotations

from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple, TypeVar

Value = TypeVar("Value")

_SETTING_PREFIX = "lineage."


class Erasure(NamedTuple):
    """A person has been forgotten, as far as this time."""

    at: int
    person: int


def person_key(tenant: str, user_id: str | None) -> int:
    """Two tenants may use one user id for different people. None stands for whoever gave no id."""
    spelt = f"{tenant}\0{(user_id or '').strip()}".encode(errors="replace")
    return int.from_bytes(blake2b(spelt, digest_size=8).digest(), signed=True)


def is_free_text(name: str) -> bool:
    """Whether a label, or the setting that gives it, is a question or a note."""
    return _label(name) in ("user_question", "note")


def is_user_id(name: str) -> bool:
    return _label(name) == "user_id"


def _label(name: str) -> str:
    return name.removeprefix(_SETTING_PREFIX).partition(".")[0].replace("-", "_")


def without_free_text(values: Mapping[str, Value]) -> dict[str, Value]:
    return {name: value for name, value in values.items() if not is_free_text(name)}
