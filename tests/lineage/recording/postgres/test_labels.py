"""Labels follow SET, RESET and rollback as the server's own settings do: the server is asked, and must agree."""

import random

import pytest

from tests.support.dialogue import record, sync, tape, track
from tests.support.pgwire import Wire, bind, execute, parse

ASK = "select coalesce(current_setting('lineage.user_question', true), '')"
STEPS = [
    "set lineage.user_question = '{n}'",
    "set local lineage.user_question to '{n}'",
    'SET SESSION "LINEAGE".User_Question = Q{n}',
    "set lineage.user_question to default",
    "set lineage.user_question = ''",
    "select set_config('lineage.user_question', '{n}', false)",
    "select set_config('lineage.user_question', '{n}', true)",
    "select set_config('lineage.user_question', '{n}', false) where false",
    "set lineage.user_question = '{n}'; select 1/0",
    "reset lineage.user_question",
    "reset all",
    "discard all",
    *("begin", "begin", "commit", "rollback", "commit and chain", "select 1/0"),
    *("savepoint a", "savepoint b", "rollback to a", "rollback to b", "release a"),
]


def questions(directory, taped, **options):
    track(directory, taped, parameters=options.pop("parameters", None))
    return [(each["query"]["sql"], each["user_question"], each) for each in record(directory, **options)[0]]


@pytest.mark.parametrize("seed", range(6))
def test_the_question_is_what_the_server_would_show(port, tmp_path, seed):
    rng = random.Random(seed)
    turns = [turn for n in range(80 if seed else 20) for turn in (rng.choice(STEPS).format(n=n), ASK)]
    startup = {"lineage.user_question": "at startup"} if seed % 2 else {}
    with Wire.to(port).log_in(**startup) as wire:
        shown = [value for turn in turns for value in wire.ask(turn) if turn == ASK]
    found = questions(tmp_path, tape(port, turns, **startup), parameters=startup, restarts=not seed)
    assert [question or "" for sql, question, each in found if sql == ASK and each["status"] == "ok"] == shown


def test_a_comment_beats_a_setting_and_an_outer_one_labels_statements_that_have_none(port, tmp_path):
    turns = [
        "set lineage.user_question = 'setting'",
        "/*user_question='outer'*/ select 1; select 2; /*user_question='own'*/ select 3; select 4",
        "select 5",
    ]
    found = questions(tmp_path, tape(port, turns))
    assert [question for _, question, _ in found[1:]] == ["outer", "outer", "own", "outer", "setting"]


def test_only_bind_values_for_labels_reach_the_journal(port, tmp_path):
    set_config = parse("select set_config($1, $2, false)")
    turns = [
        sync(set_config, bind("", b"lineage.user_question", b"Why?"), execute()),
        sync(set_config, bind("", b"app.token", b"planted"), execute()),
        sync(parse("select $1::text"), bind("", b"planted"), execute()),
    ]
    assert [question for _, question, _ in questions(tmp_path, tape(port, turns))] == ["Why?"] * 3
    assert not any(b"planted" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_a_value_that_cannot_be_seen_is_named_and_not_guessed(port, tmp_path):
    turns = ["set lineage.user_question = 'old'", "select set_config('lineage.user_question', now()::text, false)"]
    _, question, last = questions(tmp_path, tape(port, [*turns, "select 1"]))[-1]
    assert (question, last["label_errors"]) == (None, ["user_question: set to a value that the gateway could not see"])


def test_no_text_changes_the_tenant(port, tmp_path):
    turns = ["set lineage.tenant_id = 'other'", "/*tenant_id='other'*/ select 1"]
    _, _, last = questions(tmp_path, tape(port, turns))[-1]
    assert last["tenant_id"] == "acme"
    assert last["label_errors"][0].startswith("tenant_id: ")


def test_masked_literals_stay_out_of_the_store_while_their_statement_runs(port, tmp_path):
    found = questions(tmp_path, tape(port, ["select 'planted'"]), literals="mask", restarts=True)
    assert found[0][0] == "select ?"
    assert not any(b"planted" in path.read_bytes() for path in tmp_path.glob("store.sqlite*"))


def test_a_comment_that_repeats_is_joined_to_the_settings_of_each_run(port, tmp_path):
    asked = "/*user_question='Why'*/ select 1"
    track(tmp_path, tape(port, [asked, asked, "set lineage.user_id = 'ana'", asked, "reset all", asked]))
    found = [each for each in record(tmp_path)[0] if each["user_question"] == "Why"]
    assert [each["user_id"] for each in found] == [None, None, "ana", None]
