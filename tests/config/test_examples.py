"""The files in config/ and the Dockerfile agree with the gateway. check_validators.py has the slow validators."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from gateway.config import load_settings, unused_variables

ROOT = Path(__file__).parents[2]
POSTGRES = "postgresql://reader@db/shop"


def image_variables():
    return dict(re.findall(r"\b(LINEAGE_\w+)=(\S+)", (ROOT / "Dockerfile").read_text()))


def test_in_the_image_an_upstream_of_any_name_listens_on_every_interface(tmp_path):
    file = tmp_path / "gateway.toml"
    file.write_text(
        f'[upstreams.shop]\nurl = "{POSTGRES}"\n'
        f'[upstreams.warehouse]\nurl = "{POSTGRES}"\nlisten = 6544\n'
        f'[upstreams.private]\nurl = "{POSTGRES}"\nlisten = "127.0.0.1:6545"\n'
        '[upstreams.lake]\nurl = "http://reader@lake:8080"\n'
    )
    settings = load_settings(str(file), environ=image_variables())
    assert {name: each.relay.listen for name, each in settings.upstreams.items()} == {
        "shop": ("0.0.0.0", 6543),
        "warehouse": ("0.0.0.0", 6544),
        "private": ("127.0.0.1", 6545),
        "lake": ("0.0.0.0", 8543),
    }


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    text = (ROOT / "config/lineage-gateway.service").read_text()
    unit = tmp_path / "lineage-gateway.service"
    unit.write_text(text.replace("/opt/lineage-gateway/bin/lineage-gateway", sys.executable))
    checked = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "lineage" in line]) == (0, [])

    shutdown = load_settings(environ={}).shutdown
    assert int(re.search(r"TimeoutStopSec=(\d+)", text)[1]) > shutdown.grace_seconds + shutdown.drain_seconds


def test_the_manifest_configures_a_gateway_on_the_ports_that_it_publishes(tmp_path):
    kinds = {each["kind"]: each for each in yaml.safe_load_all((ROOT / "config/kubernetes.yaml").read_text())}
    (tmp_path / "gateway.toml").write_text(kinds["ConfigMap"]["data"]["gateway.toml"])
    [container] = kinds["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    environ = image_variables() | {"LINEAGE_POSTGRES": POSTGRES, "LINEAGE_TRINO": "http://reader@trino:8080"}
    settings = load_settings(str(tmp_path / "gateway.toml"), environ=environ)
    listeners = {name: each.relay.listen for name, each in settings.upstreams.items()} | {"api": settings.api.listen}
    assert listeners == {port["name"]: ("0.0.0.0", port["containerPort"]) for port in container["ports"]}
    assert str(settings.data_dir) in {mount["mountPath"] for mount in container["volumeMounts"]}
    assert unused_variables(settings, environ) == []


def test_the_alerts_use_only_metrics_that_the_gateway_has():
    """The API's tests hold the table of metrics to a real scrape."""
    documented = set(re.findall(r"`(\w+)[`{]", (ROOT / "docs/api.md").read_text()))
    [group] = yaml.safe_load((ROOT / "config/prometheus-rules.yaml").read_text())["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"\blineage_(\w+)", rule["expr"])}
    assert {name.removesuffix("_bucket") for name in used} - documented == set()
