"""Labels that the operator pins to a login, for a client whose SQL nobody can change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from lineage.labels.claims import Claims, from_pairs

_Values = Mapping[str, str | int | list[str]]


@dataclass(frozen=True, slots=True)
class LabelSettings:
    logins: Mapping[str, _Values] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for login, values in self.logins.items():
            if "tenant_id" in values:
                raise ValueError(f"logins.{login}: a login's tenant is set in [tenants.logins]")
            if errors := _claims(values).errors:
                raise ValueError(f"logins.{login}: {errors[0]}")

    def pinned(self) -> dict[str, dict[str, str]]:
        """Each login's labels, as they are recorded."""
        return {login: _claims(values).labels for login, values in self.logins.items()}


def _claims(values: _Values) -> Claims:
    return from_pairs((name, ",".join(each) if isinstance(each, list) else str(each)) for name, each in values.items())
