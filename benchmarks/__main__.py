"""Every benchmark, each in a process of its own: `python -m benchmarks [NAME ...]`."""

import subprocess
import sys

NAMES = (
    "postgres",
    "trino",
    "analysis",
    "shapes",
    "writes",
    "scale",
    "catalog",
    "check",
    "exports",
    "stamps",
    "client",
)


def main():
    failed = []
    for name in sys.argv[1:] or NAMES:
        print(f"\n== {name}", flush=True)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode:
            failed.append(name)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
