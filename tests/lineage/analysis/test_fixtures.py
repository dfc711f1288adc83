import pytest

from lineage.analysis import analyze_script
from tests.support.cases import read_cases, small_catalog, summary


@pytest.mark.parametrize("case", list(read_cases("reports", "scripts", "gaps")))
def test_last_statement(case):
    catalog = None if "catalog" in case.options else small_catalog()
    [dialect] = case.options.get("on", ["postgres"])
    analysis = analyze_script(case.sql, dialect, catalog, search_path=["public"])[-1].to_dict()
    assert summary(analysis) == case.expected
    assert (analysis["coverage"] == "complete") == (not analysis["gaps"])
