from pathlib import Path

import pytest

from lineage import analysis
from lineage.analysis import repair
from lineage.analysis.repair.placeholders import Placeholder
from lineage.analysis.repair.writes import WriteRepair
from lineage.analysis.tokens import SqlText


def test_the_worked_example_is_what_repair_writes():
    sql, respelled = [line.strip() for line in repair.__doc__.splitlines() if line.strip().startswith("SELECT")]
    text = SqlText(sql, "postgres")
    output = WriteRepair(text)
    output.statement(text.cursor())
    written = [f"<{token.text[1:]}>" if token.text[:1] == "\0" else token.text for token in output.tokens]
    assert " ".join(written) == respelled
    assert {position: each.name for position, each in output.notes.casts.items()} == {7: "date"}


@pytest.mark.parametrize("package", ["repair", "resolve"])
def test_a_search_for_a_placeholder_finds_both_its_halves(package):
    files = (Path(analysis.__file__).parent / package).glob("*.py")
    code = "".join(file.read_text() for file in files if file.name not in ("__init__.py", "placeholders.py"))
    assert [each.name for each in Placeholder if f"Placeholder.{each.name}" not in code] == []
