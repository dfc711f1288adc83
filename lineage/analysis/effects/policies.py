"""Row security. The role is asked for only at a table that has it, so no other statement's lineage depends on one."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from lineage.analysis.effects.changes import Row
from lineage.analysis.effects.evaluator import Evaluator, followed, own_row
from lineage.analysis.environment import Environment
from lineage.model.catalog import Relation
from lineage.model.table_logic import EVERY_ROLE, Event, Policy


def filter_rows(evaluator: Evaluator, table: Relation, commands: Collection[str], row: Row) -> None:
    """USING decides which of the existing rows the statement sees, as a WHERE would."""
    for policy in _binding(evaluator.environment, table, commands):
        if policy.using is not None:
            with _applying(evaluator, table, policy, feeds=True) as inner:
                if inner:
                    inner.filter(table, policy.using, own_row(table.name, row))


def check_rows(evaluator: Evaluator, table: Relation, command: Event, row: Row) -> None:
    """A new row that fails WITH CHECK is an error, and is not left out. So what the check uses is only read."""
    for policy in _binding(evaluator.environment, table, (command,)):
        if (check := policy.using if policy.check is None else policy.check) is not None:
            with _applying(evaluator, table, policy, feeds=False) as inner:
                if inner:
                    inner.value(table, check, own_row(table.name, row))
                    inner.findings.forget_roles()


@contextmanager
def _applying(evaluator: Evaluator, table: Relation, policy: Policy, *, feeds: bool) -> Iterator[Evaluator | None]:
    """None for a policy that is met again inside its own subquery, which has nothing to add."""
    definition, environment = followed("policy", table.name, policy.name), evaluator.environment
    if definition.name in environment.applying:
        yield None
        return
    with evaluator.following(definition, feeds=feeds) as inner:
        yield inner.within(replace(environment, applying=environment.applying | {definition.name}))


def _binding(environment: Environment, table: Relation, commands: Collection[str]) -> list[Policy]:
    """Where the role is not known, as in `analyze` without one, each policy may apply."""
    logic = table.logic
    policies = [each for each in logic.policies if logic.row_security and each.command in ("all", *commands)]
    name = environment.role_for_policies() if policies else None
    role = environment.logic.role(table.name.database, name) if name else None
    if role is None:
        return policies
    if role.bypasses_row_security:
        return []
    roles = _with_inherited(environment, table.name.database, role.name)
    if logic.owner in roles and not logic.force_row_security:
        return []
    return [each for each in policies if EVERY_ROLE in each.roles or not roles.isdisjoint(each.roles)]


def _with_inherited(environment: Environment, database: str, name: str) -> set[str]:
    found, pending = {name}, [name]
    while pending:
        role = environment.logic.role(database, pending.pop())
        new = [each for each in (role.inherits if role else ()) if each not in found]
        found.update(new)
        pending += new
    return found
