"""A transaction that is settled in pieces leaves what it would have left in one."""

import random

import pytest

from lineage.model.execution import LongTransaction
from tests.support.stores import Site, create_as, shape

TABLES = "abc"
SHAPES = [
    *(shape(into=table) for table in TABLES),
    *(shape([table], table, "update") for table in TABLES),
    *(shape([source], target) for source in TABLES for target in TABLES if source != target),
    shape(into="a", operation="truncate"),
    create_as("b", "c"),
    shape(["a"]),
]


def settle(gateway, statements, outcome, piece):
    """Another tenant's commits to `c` come in between. With `piece`, only the last statement is in the last batch."""
    executions = []
    for index, statement in enumerate(statements):
        unit = {"unit": executions[0].number} if executions else {}
        executions.append(gateway.execution(statement, transaction="open", settled=None, **unit))
        gateway.write(executions[-1])
        if index % 7 == 0:
            gateway.run(shape(into="c"))
    at, numbers = gateway.clock.tick(), [each.number for each in executions[:-1]]
    held = executions[-1:] if piece else executions
    for execution in held:
        execution.transaction, execution.settled = outcome, at
    pieces = [numbers[start : start + piece] for start in range(0, len(numbers), piece)] if piece else []
    gateway.write(*held, long_transactions=[LongTransaction(pieces, outcome, at, 0)] if piece else [])
    return [gateway.record(gateway.id_of(each)) for each in executions], [gateway.versions(each) for each in TABLES]


@pytest.mark.parametrize("seed", range(12))
def test_records_and_versions_are_the_same(tmp_path, seed):
    chance = random.Random(seed)
    statements = chance.choices(chance.sample(SHAPES, chance.randint(2, 6)), k=20)
    outcome = "rolled_back" if seed == 0 else "committed"
    with Site(tmp_path / "whole.sqlite") as whole, Site(tmp_path / "pieces.sqlite") as pieces:
        assert settle(pieces.gateway(), statements, outcome, 3) == settle(whole.gateway(), statements, outcome, 0)


def test_it_makes_one_version_on_either_engine(gateway):
    records, (versions, *_) = settle(gateway, [shape(into="a")] * 10, "committed", 3)
    assert {(each["transaction"], each["target"]["version"]) for each in records} == {("committed", 1)}
    assert [(each["version"], each["query_id"]) for each in versions] == [(1, records[-1]["query_id"])]
