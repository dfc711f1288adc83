import pytest

from gateway.attribution import Tenants

TENANTS = Tenants("public", "etl", {"acme_bi": "acme", "ai_service": "*"})


@pytest.mark.parametrize(
    ("login", "claimed", "tenant", "complains"),
    [
        ("acme_bi", None, "acme", False),
        ("acme_bi", "acme", "acme", False),
        ("acme_bi", "globex", "acme", True),
        ("ACME_BI", None, "public", False),
        ("stranger", "acme", "public", True),
        ("ai_service", None, "public", False),
        ("ai_service", "globex", "globex", False),
        ("ai_service", "*", "public", True),
        ("ai_service", "", "public", True),
        ("ai_service", "a\nb", "public", True),
        ("ai_service", "x" * 201, "public", True),
    ],
)
def test_only_a_star_login_names_its_tenant(login, claimed, tenant, complains):
    found, errors = TENANTS.tenant_for(login, claimed)
    assert found == tenant
    assert [error.partition(":")[0] for error in errors] == ["tenant_id"] * complains


@pytest.mark.parametrize("values", [{"default": "*"}, {"shared": "*"}, {"default": ""}, {"logins": {"bi": " "}}])
def test_a_configured_tenant_needs_a_real_name(values):
    with pytest.raises(ValueError, match="name of a tenant"):
        Tenants(**values)
