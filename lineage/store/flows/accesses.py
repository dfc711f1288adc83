"""How a statement came into contact with some values: it returned them, copied them, or only used them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from lineage.model.audit import How
from lineage.model.execution import Execution, Shape
from lineage.store.flows.model import Column, within
from lineage.store.flows.movements import Input, movements_of, read_period
from lineage.store.flows.spread import Holding, Spread

# With these errors, of PostgreSQL and of Trino, the engine refused the statement before it read a row.
_REFUSED = re.compile(r"(?:42|3D|3F|0A|25|26)\w{3}|PERMISSION_DENIED|SYNTAX_ERROR|TYPE_MISMATCH|\w+_NOT_FOUND")
# The message of these may quote a value: `WHERE email::int = 0` fails with the first email in its text.
_QUOTING = re.compile(r"(?!22012)(?:22|23|P0)\w{3}|INVALID_(?:CAST|FUNCTION)_ARGUMENT|GENERIC_USER_ERROR")


class Contact(NamedTuple):
    """One way in which the statements of a shape reach a holding."""

    how: How
    holding: Holding
    through: tuple[Column, ...]
    needs_rows: bool = False  # With a row count of 0, it did not happen.


def contacts_of(spread: Spread, shape: Shape) -> list[Contact]:
    moved = movements_of(shape)

    def contacts(how: How, inputs: Iterable[Input], needs_rows: bool) -> Iterator[Contact]:
        for read in inputs:
            for holding in spread.reaching(read):
                yield Contact(how, holding, (*holding.through, *(read.views if how != "used" else ())), needs_rows)

    found = [
        *contacts("returned", (each for result in moved.results for each in result), needs_rows=True),
        *contacts("returned", moved.notified, needs_rows=False),
        *contacts("copied", moved.staged, needs_rows=True),
        *(each for copy in moved.copies for each in contacts("copied", copy.inputs, copy.is_counted)),
        *contacts("used", moved.read, needs_rows=False),
    ]
    return sorted(found, key=lambda contact: contact.holding.inferred)


def accesses_of(contacts: Iterable[Contact], execution: Execution) -> list[Contact]:
    """What one run did: at most one for each source column and `how`, and `used` only where it did no more."""
    if not may_have_run(execution):
        return []
    period, found = read_period(execution), dict[tuple[str, How], Contact]()
    for contact in contacts:
        if (how := _how(contact, execution)) and any(within(contact.holding.periods, period)):
            found.setdefault((str(contact.holding.source), how), contact._replace(how=how))
    moved = {column for column, how in found if how != "used"}
    return [found[column, how] for column, how in sorted(found) if how != "used" or column not in moved]


def may_have_run(execution: Execution) -> bool:
    if execution.status == "error" and not execution.rows:
        return not _REFUSED.fullmatch(execution.error_code or "")
    return execution.status != "skipped"


def may_quote_values(execution: Execution) -> bool:
    return execution.status == "error" and bool(_QUOTING.fullmatch(execution.error_code or ""))


def _how(contact: Contact, execution: Execution) -> How | None:
    """A statement that failed may have sent rows first, so its result counts."""
    if contact.how == "used":
        return "returned" if may_quote_values(execution) else "used"
    if contact.needs_rows and execution.status == "ok" and execution.rows == 0:
        return None
    return None if contact.how == "copied" and execution.transaction == "rolled_back" else contact.how
