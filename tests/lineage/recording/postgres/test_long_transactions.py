"""A transaction whose statements are set aside has the records that it would have had otherwise."""

import pytest

from lineage.recording import long_transactions
from tests.support.dialogue import outcome, record, tape, track

INSERTS = ["insert into t values (1)"] * 4
FETCHES = ["fetch 1 from c"] * 4
SCENARIOS = {
    "commit": ["begin", *INSERTS, "commit"],
    "rollback": ["begin", *INSERTS, "rollback"],
    "the client leaves": ["begin", *INSERTS],
    "savepoints": ["begin", *INSERTS, "savepoint a", *INSERTS, "rollback to a", *INSERTS, "rollback to a", "commit"],
    "a chain": ["begin", *INSERTS, "rollback and chain", *INSERTS, "commit"],
    "a cursor": ["begin", "declare c cursor for select generate_series(1, 9)", *FETCHES, "close c", *INSERTS, "end"],
    "a held cursor": [
        "begin",
        "declare c cursor with hold for select generate_series(1, 9)",
        *FETCHES,
        "end",
        *FETCHES,
    ],
    "a commit that fails": ["; ".join([*INSERTS, "insert into d values (1), (1)"])],
}


@pytest.mark.parametrize("turns", SCENARIOS.values(), ids=SCENARIOS)
def test_outcomes_are_the_same_with_a_new_recorder_for_every_frame(port, tmp_path, monkeypatch, turns):
    taped = tape(port, turns)
    track(tmp_path / "held", taped)
    track(tmp_path / "set_aside", taped)
    held, _ = record(tmp_path / "held")

    monkeypatch.setattr(long_transactions, "_MOST_STATEMENTS", 2)
    set_aside, gaps = record(tmp_path / "set_aside", restarts=True)

    assert (list(map(outcome, set_aside)), gaps) == (list(map(outcome, held)), 0)
    assert "open" not in {each["transaction"] for each in set_aside}
