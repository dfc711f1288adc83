"""The fuzzers' checks, on every input that ever broke one and on a few random ones. No atheris is needed."""

from importlib import import_module
from random import Random

import pytest

from fuzz import FINDINGS, TARGETS, summary_cache


@pytest.mark.parametrize("target", TARGETS)
def test_findings_and_random_input(target):
    chance, check = Random(1), import_module(f"fuzz.{target}").check
    for path in sorted(FINDINGS.glob(f"{target}-*")):
        check(path.read_bytes())
    for _ in range(50):
        check(chance.randbytes(chance.randrange(100)))


def test_no_words_in_a_string_or_comment_mislead_the_cache_of_summaries():
    """Each statement is read with harmless words, and then with each of the others in each of its first four places."""
    for statement, pattern in enumerate(summary_cache.STATEMENTS):
        for choice in range(len(summary_cache.WORDS) * min(pattern.count("@"), 4)):
            summary_cache.check(bytes([statement, 255, 0, 0, 128, choice]))
