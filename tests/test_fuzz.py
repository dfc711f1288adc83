"""The fuzzers' checks, on every input that ever broke one and on a few random ones. No atheris is needed."""

from importlib import import_module
from random import Random

import pytest

from fuzz import FINDINGS, TARGETS


@pytest.mark.parametrize("target", TARGETS)
def test_findings_and_random_input(target):
    chance, check = Random(1), import_module(f"fuzz.{target}").check
    for path in sorted(FINDINGS.glob(f"{target}-*")):
        check(path.read_bytes())
    for _ in range(50):
        check(chance.randbytes(chance.randrange(100)))
