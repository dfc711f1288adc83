"""What the record of a statement may tell its sender, when the engine has not let that statement run.

The gateway resolves names with its own login. For a sender who is denied the view, the full lineage of

    SELECT * FROM salaries_by_team

would give the view's columns, its base tables, its expressions and its filter. The engine need not even get as far as
refusing: `SELECT *, typo FROM salaries_by_team` fails earlier.

A statement that fails while it runs is another matter. It may have sent rows, or its error may quote a value, as that
of `WHERE email::int = 0` does. An audit has to find such a statement, so it keeps its lineage. But PostgreSQL may
come to such an error, or wait for a lock, before it checks privileges:

    SELECT *, 1/0 FROM salaries_by_team

So of a statement that has neither succeeded nor been refused, the server is asked whether it would have allowed it.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from lineage.capture import TrinoDone
from lineage.catalog.postgres_privileges import Use
from lineage.model.execution import Shape
from lineage.model.lineage import Gap, Lineage
from lineage.model.names import split_dotted

_ARGUMENTS = re.compile(r"\([^()]*\)$")  # at the end of a routine's name in the graph
_DENIED = ("42501", "PERMISSION_DENIED")
_BEFORE_RUNNING = ("42", "25", "3F")  # classes of SQLSTATE: syntax, names and rights; the transaction's state; schemas
_CAUSED_BY_VALUES = frozenset(
    (
        *("DIVISION_BY_ZERO", "INVALID_CAST_ARGUMENT", "INVALID_FUNCTION_ARGUMENT", "NUMERIC_VALUE_OUT_OF_RANGE"),
        *("GENERIC_USER_ERROR", "SUBQUERY_MULTIPLE_ROWS", "CONSTRAINT_VIOLATION", "MERGE_TARGET_ROW_MULTIPLE_MATCHES"),
    )
)

WITHHELD = Gap("not_authorized", "the engine has not allowed the statement, so only what its text names is shown")


def postgres_refused(code: str, position: int) -> bool:
    """Only the parser's errors point to a place in the text."""
    return position > 0 or code.startswith(_BEFORE_RUNNING)


def trino_allowed(done: TrinoDone) -> bool:
    """Trino checks access at the end of its analysis, and describes the result only after that."""
    return bool(done.columns or done.rows) or done.error_code in _CAUSED_BY_VALUES


def must_withhold(shape: Shape, error_code: str | None) -> bool:
    """A statement that merely failed keeps its lineage if that holds no definition which its text lacks."""
    lineage = shape.lineage
    if lineage.views or lineage.followed or lineage.routines or lineage.star_columns:
        return True
    return error_code in _DENIED and bool(lineage.sources or lineage.writes)


def named_uses(role: str, text: str, lineage: Lineage) -> set[Use]:
    """What the role itself must be allowed. A view or a routine may do more, with the privileges of its owner."""
    direct, words = lineage.direct, text.lower()
    uses = {Use(role, "read", *split_dotted(each.dataset)[-2:]) for each in direct.sources if not each.inferred}
    uses |= {Use(role, "write", *split_dotted(each.dataset)[-2:]) for each in direct.writes if not each.inferred}
    calls = (Use(role, "call", *split_dotted(_ARGUMENTS.sub("", each.routine))[-2:]) for each in lineage.routines)
    return uses | {call for call in calls if call.name.lower() in words}


def path_of_named_tables(path: Sequence[str], lineage: Lineage) -> tuple[str, ...]:
    """Without a catalog, a table is taken to be in the first schema of the path. So start where one was found."""
    named = [source.dataset for source in lineage.direct.sources if not source.inferred]
    named += [lineage.target.dataset] if lineage.target else []
    found = {split_dotted(dataset)[-2] for dataset in named}
    return tuple(sorted((schema for schema in path if schema != "$user"), key=lambda schema: schema not in found))
