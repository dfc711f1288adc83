"""`python -m fuzz [TARGET ...] [--seconds N]`"""

import argparse
import importlib
import logging
import subprocess
import sys

import atheris

from fuzz import FINDINGS, TARGETS


def fuzz(target, seconds):
    """Never returns: libFuzzer ends the process."""
    logging.disable()
    with atheris.instrument_imports(include=["fuzz", "gateway", "lineage"]):
        check = importlib.import_module(f"fuzz.{target}").check
    FINDINGS.mkdir(exist_ok=True)
    options = [f"-max_total_time={seconds}", "-max_len=400", "-timeout=30", f"-artifact_prefix={FINDINGS}/{target}-"]
    atheris.Setup([sys.argv[0], *options, "-verbosity=0", "-print_final_stats=1"], check)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("targets", nargs="*", default=TARGETS)
    parser.add_argument("--seconds", type=int, default=180, help="for each target")
    options = parser.parse_args()
    if unknown := set(options.targets) - set(TARGETS):
        parser.error(f"no target is named {unknown.pop()}; there are {', '.join(TARGETS)}")
    if len(options.targets) == 1:
        fuzz(*options.targets, options.seconds)
    command = [sys.executable, "-m", "fuzz", f"--seconds={options.seconds}"]
    failed = [target for target in options.targets if subprocess.run([*command, target]).returncode]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


main()
