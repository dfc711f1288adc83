"""A record's role is what `current_user` gives: the server is asked, and must agree."""

import random

import pytest

from tests.support.dialogue import record, sync, tape, track
from tests.support.pgwire import Wire, bind, execute, parse

ASK = "select current_user"
STEPS = [
    "set role {role}",
    "set local role {role}",
    "set role = '{role}'",
    "set role none",
    "reset role",
    "select set_config('role', '{role}', false)",
    "select set_config('role', '{role}', true)",
    "set session authorization {role}",
    "set local session authorization '{role}'",
    "set session authorization default",
    "reset session authorization",
    "set role {role}; select 1/0",
    "reset all",
    "discard all",
    *("begin", "begin", "commit", "rollback", "savepoint a", "rollback to a"),
]


@pytest.fixture(scope="module")
def port(trusting_server):
    with Wire.to(trusting_server.port).log_in() as wire:
        wire.ask("create role ana superuser; create role bo superuser")
    return trusting_server.port


def roles(directory, port, turns, startup, **options):
    track(directory, tape(port, turns, **startup), parameters=startup)
    return [each["role"] for each in record(directory, **options)[0] if each["query"]["sql"] == ASK and each["rows"]]


@pytest.mark.parametrize("seed", range(4))
def test_the_role_is_what_the_server_would_show(port, tmp_path, seed):
    rng = random.Random(seed)
    steps = [rng.choice(STEPS).format(role=rng.choice(["ana", "bo"])) for _ in range(100 if seed else 20)]
    turns, startup = [turn for step in steps for turn in (step, ASK)], {"role": "ana"} if seed % 2 else {}
    with Wire.to(port).log_in(**startup) as wire:
        shown = [value for turn in turns for value in wire.ask(turn) if turn == ASK]
    assert roles(tmp_path, port, turns, startup, restarts=not seed) == shown


def test_a_role_that_an_expression_sets_is_not_known(port, tmp_path):
    turns = ["select set_config('role', lower('ANA'), false)", ASK, "reset role", ASK]
    assert roles(tmp_path, port, turns, {}) == [None, "postgres"]


def test_a_role_may_be_bound_as_a_parameter(port, tmp_path):
    bound = sync(parse("select set_config('role', $1, true)"), bind("", b"bo"), execute())
    assert roles(tmp_path, port, ["begin", bound, ASK, "commit", ASK], {}) == ["bo", "postgres"]
