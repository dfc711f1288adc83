import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from gateway.config import load_settings, unused_variables

FILE = Path(__file__).parents[2] / "config" / "compose.yaml"


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_the_compose_file_is_valid_and_its_variables_are_settings():
    checked = subprocess.check_output(["docker-compose", "--file", FILE, "--profile", "openmetadata", "config"])
    services = yaml.safe_load(checked)["services"]
    for name in ("consumer", "gateway"):
        environ = services[name]["environment"]
        settings = load_settings(environ=environ)
        assert unused_variables(settings, environ) == []
    hosts = {engine.host for engine in settings.engines.values()} | {settings.kafka.brokers[0].partition(":")[0]}
    assert hosts <= services.keys()
