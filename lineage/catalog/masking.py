"""Takes the literals out of the SQL texts of an entry that DDL has made."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from lineage.catalog.entries import Entry
from lineage.model.caching import cache_within
from lineage.model.routines import Routine
from lineage.model.table_logic import NO_LOGIC, TableLogic
from lineage.sqltext import without_literals


def with_masked_texts(entry: Entry) -> Entry:
    """A procedure may run `CREATE VIEW v AS SELECT * FROM t WHERE token = 'abc'`, and its body is not masked."""
    relation, domain = entry.relation, entry.domain
    return replace(
        entry,
        relation=relation and replace(relation, sql=_optional(relation.sql), logic=_logic(relation.logic)),
        routines=tuple(map(_routine, entry.routines)),
        domain=domain and replace(domain, default=_optional(domain.default)),
    )


def _routine(routine: Routine) -> Routine:
    arguments = tuple(replace(each, default=_optional(each.default)) for each in routine.arguments)
    return replace(routine, arguments=arguments)


def _logic(logic: TableLogic) -> TableLogic:
    if logic is NO_LOGIC:
        return logic
    return replace(
        logic,
        triggers=tuple(replace(each, when=_optional(each.when)) for each in logic.triggers),
        rules=tuple(
            replace(each, condition=_optional(each.condition), actions=tuple(map(_masked, each.actions)))
            for each in logic.rules
        ),
        policies=tuple(
            replace(each, using=_optional(each.using), check=_optional(each.check)) for each in logic.policies
        ),
        generated=_by_column(logic.generated),
        defaults=_by_column(logic.defaults),
    )


def _by_column(expressions: Mapping[str, str]) -> dict[str, str]:
    return {column: _masked(text) for column, text in expressions.items()}


def _optional(text: str | None) -> str | None:
    return text and _masked(text)


@cache_within(2, lambda text: 2 * len(text))
def _masked(text: str) -> str:
    """An open transaction's entries are saved again with each of its statements."""
    return without_literals(text, "postgres")
