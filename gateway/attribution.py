"""Which tenant a login belongs to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

ANY_TENANT = "*"
MAX_TENANT_LENGTH = 200


def is_tenant_name(name: str) -> bool:
    return 0 < len(name) <= MAX_TENANT_LENGTH and name != ANY_TENANT and name.isprintable() and name == name.strip()


@dataclass(frozen=True, slots=True)
class Tenants:
    default: str = "default"  # the tenant of a login that is not listed
    shared: str | None = None  # every tenant sees this tenant's lineage
    logins: Mapping[str, str] = field(default_factory=dict)  # a login mapped to `*` may name its own tenant

    def __post_init__(self) -> None:
        named = [self.default, *(tenant for tenant in self.logins.values() if tenant != ANY_TENANT)]
        for name in named if self.shared is None else [*named, self.shared]:
            if not is_tenant_name(name):
                raise ValueError(f"{name!r} cannot be the name of a tenant")

    def tenant_for(self, login: str, claimed: str | None = None) -> tuple[str, tuple[str, ...]]:
        """The login's tenant, and label errors. `claimed` comes from the startup message or a header, never SQL."""
        tenant = self.logins.get(login, self.default)
        if claimed is None:
            return self.default if tenant == ANY_TENANT else tenant, ()
        if tenant != ANY_TENANT:
            return tenant, () if claimed == tenant else ("tenant_id: this login may not name its tenant",)
        if not is_tenant_name(claimed):
            return self.default, ("tenant_id: not a valid tenant name",)
        return claimed, ()
