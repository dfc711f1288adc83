"""Erases records: their contexts lose the free text, and their SQL becomes their shape's, which has no literals."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import msgspec

from lineage.database import Transaction, ident
from lineage.model.erasure import is_free_text, without_free_text
from lineage.model.execution import StatementContext
from lineage.store import contexts, parameter_hashes

_IN_GROUPS = """
SELECT e.id FROM execution_groups grp CROSS JOIN executions e
WHERE grp.id IN ? AND e.id BETWEEN grp.first_id AND grp.last_id AND e.group_id + 0 = grp.id + 0
"""


def free_texts(context: StatementContext) -> set[str]:
    return {text.strip() for name, text in context.labels.items() if is_free_text(name)}


def erased(context: StatementContext) -> StatementContext:
    """It gets a new key, since the old one is a hash of the question, with which a guess could be confirmed."""
    labels = dict(sorted(without_free_text(context.labels).items()))
    from_trace = tuple(sorted(name for name in context.labels_from_trace if name in labels))
    rest = msgspec.structs.replace(context, key="", labels=labels, labels_from_trace=from_trace, erased=True)
    return msgspec.structs.replace(rest, key=f"erased-{ident(repr(rest)):x}")


def erase_groups(tx: Transaction, groups: Sequence[int]) -> int:
    """Gives the number of executions that were in them."""
    context_of = tx.mapping("SELECT id, context FROM execution_groups WHERE id IN ?", groups)
    successors = {key: erased(context) for key, context in contexts.load(tx, context_of.values()).items()}
    new_ids = contexts.save(tx, successors.values())
    moves = [(new_ids[successors[context]], group) for group, context in context_of.items()]
    tx.many("UPDATE execution_groups SET context = ? WHERE id = ?", moves)
    contexts.remove_unused(tx, successors)
    ids = tx.column(_IN_GROUPS, groups)
    erase_values(tx, ids)
    return len(ids)


def erase_values(tx: Transaction, ids: Collection[int]) -> None:
    tx.run("UPDATE executions SET sql = '', literals = '' WHERE id IN ? AND sql || literals <> ''", list(ids))
    parameter_hashes.delete(tx, ids)
