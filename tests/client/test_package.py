"""The client stands alone, and the gateway's package offers the same objects."""

import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import lineage
import lineage_client
from lineage.model import errors

CLIENT = Path(__file__).parents[2] / "client"
EVERY_MODULE_BUT_THE_DRIVERS = "import lineage_client.transport, lineage_client.graph.snapshot"


def loaded_by(program):
    """The modules that a program loads when nothing is installed."""
    command = [sys.executable, "-S", "-E", "-c", f"{program}; import sys; print(*sys.modules)"]
    return set(subprocess.check_output(command, cwd=CLIENT, text=True).split())


def test_it_needs_only_the_standard_library():
    libraries = {name.partition(".")[0] for name in loaded_by(EVERY_MODULE_BUT_THE_DRIVERS)}
    assert libraries - sys.stdlib_module_names == {"__main__", "lineage_client"}


def test_importing_it_loads_nothing_slow():
    assert loaded_by("import lineage_client") & {"asyncio", "dataclasses", "http", "inspect", "logging", "ssl"} == set()


def test_it_is_written_in_the_syntax_of_python_3_10():
    trees = [ast.parse(path.read_text(), feature_version=(3, 10)) for path in CLIENT.glob("lineage_client/**/*.py")]
    assert len(trees) > 10


def test_the_gateways_package_offers_the_same_objects():
    for name in lineage_client.__all__:
        assert name in lineage.__all__
        assert getattr(lineage, name) is getattr(lineage_client, name)
    assert errors.NotFound is lineage_client.errors.NotFound


def test_both_distributions_have_one_version():
    ours, gateways = (tomllib.loads((folder / "pyproject.toml").read_text()) for folder in (CLIENT, CLIENT.parent))
    assert ours["project"]["version"] == gateways["project"]["version"]
