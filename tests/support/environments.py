"""Python tools whose pins clash with the gateway's. Each has an environment of its own, made once for each user.

`python -m tests.support.environments NAME` makes one ahead of a run, where no test's time limit applies.
"""

import fcntl
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

from gateway.demo.packages import cache_directory

_EXAMPLES_NEED = (Path(__file__).parents[2] / "examples/requirements.txt").read_text()

REQUIREMENTS = {
    "agents": tuple(line for line in _EXAMPLES_NEED.splitlines() if line and not line.startswith("#")),
    "dbt": ("dbt-core==1.10.23", "dbt-postgres==1.9.1"),
    "dbt-trino": ("dbt-core==1.10.23", "dbt-trino==1.9.3"),
    "lineage-models": ("openlineage-python==1.56.0", "acryl-datahub==1.7.0.19"),
    "rotel": ("rotel==0.0.1a15",),
    # Superset imports rich and cachetools without requiring them, and cannot start with a later Flask-Caching.
    "superset": ("apache-superset==6.1.0", "flask-caching==2.3.1", "rich", "cachetools", "psycopg2-binary", "trino"),
}


def tool_programs(name):
    """The `bin` directory of the tool's environment."""
    digest = hashlib.sha256(repr((sys.version, sys.base_prefix, REQUIREMENTS[name])).encode()).hexdigest()
    prefix = cache_directory() / f"{name}-{digest[:8]}"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / ".complete").exists():
            print(f"Installing {name} into {prefix} ...", file=sys.stderr)
            venv.create(prefix, clear=True, symlinks=True, with_pip=True)
            install = [prefix / "bin/python", "-m", "pip", "install", "-qq", "--disable-pip-version-check"]
            subprocess.run([*install, *REQUIREMENTS[name]], check=True)
            (prefix / ".complete").touch()
    return prefix / "bin"


if __name__ == "__main__":
    tool_programs(sys.argv[1])
