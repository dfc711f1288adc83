"""Our OpenLineage events, read by the classes of `openlineage-python` and by the parser in `acryl-datahub`."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.environments import tool_programs
from tests.support.exporting import INSERT, Recorded
from tests.support.openlineage import STATEMENTS, events, record_every_outcome
from tests.support.stores import Site


@pytest.fixture
def recorded(tmp_path):
    with Site(str(tmp_path / "store.sqlite")) as site:
        yield Recorded(site)


def read(sent):
    command = [tool_programs("lineage-models") / "python", "-I", Path(__file__).with_name("read_with_models.py")]
    return subprocess.run(command, input=json.dumps(sent), capture_output=True, text=True, check=False)


def urn(table):
    return f"urn:li:dataset:(urn:li:dataPlatform:postgres,shop.public.{table},PROD)"


def test_every_event_fits_the_models_and_datahub_finds_its_datasets(recorded):
    recorded.run(INSERT)
    for sql in STATEMENTS:
        record_every_outcome(recorded, sql)
    sent = events(recorded)
    done = read(sent)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    for side in ("inputs", "outputs"):
        assert [len(each[side]) for each in found] == [len(event[side]) for event in sent]
    assert (sorted(found[1]["inputs"]), found[1]["outputs"]) == ([urn("customers"), urn("sales")], [urn("totals")])
    assert found[1]["columns"] == [["region", urn("sales"), "region"], ["total", urn("sales"), "revenue"]]


def test_the_models_see_a_broken_facet(recorded):
    recorded.run(INSERT)
    event = events(recorded)[1]
    del event["outputs"][0]["facets"]["columnLineage"]["dataset"][0]["field"]
    assert "missing 1 required positional argument: 'field'" in read([event]).stderr
