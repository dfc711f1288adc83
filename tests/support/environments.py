"""Python tools whose pins clash with the gateway's. Each has an environment of its own, made once for each user.

`python -m tests.support.environments NAME` makes one ahead of a run, where no test's time limit applies.
"""

import fcntl
import hashlib
import subprocess
import sys
import venv

from gateway.demo.packages import cache_directory

REQUIREMENTS = {
    "agents": (
        *("langchain==1.7.1", "langchain-community==0.4.2", "llama-index-core==0.14.26", "pydantic-ai-slim==2.82.0"),
        *("openinference-instrumentation-langchain==0.1.90", "openinference-instrumentation-llama-index==4.6.1"),
        *("opentelemetry-instrumentation-psycopg==0.66b2", "traceloop-sdk==0.62.4"),
        # Without these pins, pip tries release after release of every instrumentation that Traceloop needs.
        *("opentelemetry-api==1.45.2", "opentelemetry-sdk==1.45.2", "opentelemetry-exporter-otlp-proto-http==1.45.2"),
        *("opentelemetry-instrumentation==0.66b2", "opentelemetry-semantic-conventions==0.66b2"),
        *("asyncpg==0.32.0", "django==5.2.20", "psycopg[binary]==3.3.11", "psycopg2-binary==2.9.13"),
    ),
    "dbt": ("dbt-core==1.10.23", "dbt-postgres==1.9.1"),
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
