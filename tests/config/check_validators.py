"""The files in config/, judged by the programs that they are for. `make deployment` runs this."""

import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pytest
import yaml

from gateway.demo.packages import fetch
from gateway.demo.process import free_port
from tests.support.certificates import self_signed
from tests.support.waiting import wait_for

CONFIG = Path(__file__).parents[2] / "config"
GROUPS = {"v1": "/api/v1", "apps/v1": "/apis/apps/v1"}


def succeeds(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def debian_program(package, name, directory):
    """The package is only unpacked, since installing it would start a service."""
    if installed := shutil.which(name):
        return installed
    subprocess.run(["apt-get", "download", "-qq", package], cwd=directory, check=True)
    succeeds("dpkg", "--extract", *directory.glob(f"{package}_*.deb"), directory)
    return next(directory.glob(f"usr/*bin/{name}"))


@contextmanager
def running(log, *command):
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            yield
        finally:
            process.kill()


def test_prometheus_accepts_the_rules_and_fires_only_when_it_should(tmp_path):
    promtool = debian_program("prometheus", "promtool", tmp_path)
    succeeds(promtool, "check", "rules", CONFIG / "prometheus-rules.yaml")

    def firing(series, values, *alerts, at="20m"):
        expression = 'count by (alertname) (ALERTS{alertstate="firing"})'
        samples = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
        return {
            "interval": "1m",
            "input_series": [{"series": series, "values": values}],
            "promql_expr_test": [{"expr": expression, "eval_time": at, "exp_samples": samples}],
        }

    cases = [
        firing('up{job="lineage-gateway"}', "1+0x10 0+0x10", "LineageGatewayDown"),
        firing("lineage_statements_gaps_total", "7+0x20"),
        firing("lineage_statements_gaps_total", "7+0x17 9+0x2", "LineageStatementsUnrecorded"),
        firing("lineage_statements_pending", "50000+0x15 0 50000+0x3"),
        firing("lineage_statements_pending", "50000+0x20", "LineageRecorderBehind"),
        firing('lineage_logins_refused_total{reason="denied"}', "0+5x20"),
        firing('lineage_logins_refused_total{reason="full"}', "0+5x20", "LineageClientsTurnedAway"),
        firing("lineage_catalog_read_failures_total", "1+1x20", "LineageCatalogUnreadable"),
        firing("lineage_relay_stalled", "0+0x15 1+0x5", "LineageRelayStalled"),
        firing("lineage_store_holds_hours", "2+0x70", "LineageRecordsShortLived", at="70m"),
        firing("lineage_store_holds_hours", "2+0x30 700+0x40", at="70m"),
    ]
    document = {"rule_files": [str(CONFIG / "prometheus-rules.yaml")], "tests": cases}
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(document))
    succeeds(promtool, "test", "rules", tmp_path / "cases.yaml")


@pytest.mark.skipif(not shutil.which("haproxy"), reason="HAProxy is not installed")
def test_haproxy_accepts_its_file(tmp_path):
    text = (CONFIG / "haproxy.cfg").read_text()
    (tmp_path / "haproxy.cfg").write_text(text.replace("gateway-1", "127.0.0.1").replace("gateway-2", "127.0.0.2"))
    succeeds("haproxy", "-c", "-f", tmp_path / "haproxy.cfg")


@pytest.fixture
def kubernetes(tmp_path):
    """An administrator's client of a real API server. There is no node, so nothing is run."""
    etcd_url, peer_url = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    port, token = free_port(), secrets.token_hex(16)
    certificate, key = self_signed(tmp_path)
    (tmp_path / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    etcd = [fetch("etcd", 3) / "bin/etcd", f"--data-dir={tmp_path}/etcd", f"--listen-peer-urls={peer_url}"]
    etcd += [f"--listen-client-urls={etcd_url}", f"--advertise-client-urls={etcd_url}"]
    server = [fetch("kubernetes-server", 1) / "bin/kube-apiserver", f"--etcd-servers={etcd_url}"]
    server += ["--bind-address=127.0.0.1", f"--secure-port={port}", f"--token-auth-file={tmp_path}/tokens.csv"]
    server += [f"--tls-cert-file={certificate}", f"--tls-private-key-file={key}", "--endpoint-reconciler-type=none"]
    server += [f"--service-account-key-file={certificate}", f"--service-account-signing-key-file={key}"]
    server += ["--service-account-issuer=https://localhost", "--advertise-address=127.0.0.1"]
    with ExitStack() as stack:
        stack.enter_context(running(tmp_path / "etcd.log", *etcd))
        stack.enter_context(running(tmp_path / "server.log", *server))
        headers = {"Authorization": f"Bearer {token}"}
        client = stack.enter_context(httpx.Client(base_url=f"https://127.0.0.1:{port}", headers=headers, verify=False))

        def is_ready():
            with suppress(httpx.TransportError):
                return client.get("/readyz").is_success

        wait_for(is_ready, "the API server", timeout=180)
        yield client


def test_kubernetes_accepts_the_manifest_under_its_strictest_rules(kubernetes):
    labels = {"pod-security.kubernetes.io/warn": "restricted"}
    kubernetes.post("/api/v1/namespaces", json={"metadata": {"name": "data", "labels": labels}}).raise_for_status()

    def create(document):
        path = f"{GROUPS[document['apiVersion']]}/namespaces/data/{document['kind'].lower()}s"
        return kubernetes.post(path, json=document, params={"fieldValidation": "Strict", "dryRun": "All"})

    documents = list(yaml.safe_load_all((CONFIG / "kubernetes.yaml").read_text()))
    for document in documents:
        reply = create(document)
        assert (reply.status_code, reply.headers.get("Warning")) == (201, None), reply.text

    pod = documents[-1]["spec"]["template"]["spec"]
    del pod["securityContext"]
    assert "PodSecurity" in create(documents[-1]).headers["Warning"]
    pod["enableServiceLink"] = False
    assert create(documents[-1]).status_code == 400
