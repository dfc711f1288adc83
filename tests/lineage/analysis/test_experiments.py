"""What routines, triggers and the like read and write, as PostgreSQL itself shows by experiment."""

import os
from pathlib import Path

import pytest

from tests.support.experiments.generator import generated_cases
from tests.support.experiments.judge import LEAST_SUPPORT, judge, read_cases, support

pytestmark = pytest.mark.drill

FOLDER = Path(__file__).parent / "experiments"
FILES = sorted(FOLDER.glob("**/*.sql" if os.environ.get("MORE_EXPERIMENTS") else "*.sql"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(FOLDER).with_suffix("")))
def test_nothing_is_missed_and_little_is_claimed_in_vain(postgres15, path):
    setup, cases = read_cases(path.read_text())
    with judge(postgres15, setup) as judging:
        verdicts = {case.name: judging.verdict(case) for case in cases}
    unknowable = {case.name for case in cases if case.gap}
    assert {name: each.gaps for name, each in verdicts.items() if bool(each.gaps) != (name in unknowable)} == {}
    assert {name: each.missed for name, each in verdicts.items() if each.missed and name not in unknowable} == {}
    unsupported = {name: each.unsupported for name, each in verdicts.items() if each.unsupported}
    assert support(verdicts.values()) >= LEAST_SUPPORT, unsupported


def test_nothing_is_missed_in_generated_routines(postgres15):
    setup, cases = read_cases(generated_cases(seed=1, count=int(os.environ.get("GENERATED_ROUTINES", "10"))))
    with judge(postgres15, setup) as judging:
        verdicts = {case.name: judging.verdict(case) for case in cases}
    assert {name: (each.gaps, each.missed) for name, each in verdicts.items() if each.gaps or each.missed} == {}
    assert any(each.claims for each in verdicts.values())
