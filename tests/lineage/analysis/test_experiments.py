"""What routines, triggers and the like read and write, as PostgreSQL itself shows by experiment."""

from pathlib import Path

import pytest

from tests.support.experiments.judge import LEAST_SUPPORT, judge, read_cases, support

FILES = sorted((Path(__file__).parent / "experiments").glob("*.sql"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_nothing_is_missed_and_little_is_claimed_in_vain(postgres15, path):
    setup, cases = read_cases(path.read_text())
    with judge(postgres15, setup) as judging:
        verdicts = {case.name: judging.verdict(case) for case in cases}
    unknowable = {case.name for case in cases if case.gap}
    assert {name: each.gaps for name, each in verdicts.items() if bool(each.gaps) != (name in unknowable)} == {}
    assert {name: each.missed for name, each in verdicts.items() if each.missed and name not in unknowable} == {}
    unsupported = {name: each.unsupported for name, each in verdicts.items() if each.unsupported}
    assert support(verdicts.values()) >= LEAST_SUPPORT, unsupported
