import runpy
from pathlib import Path


def test_the_pages_types_are_those_of_the_records_classes():
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "page_types.py"))
    assert script["TARGET"].read_text() == script["source"](), "run `make schemas`"
