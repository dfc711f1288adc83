"""Who has been forgotten, and when. A statement may reach the store long after that, or be written again:

10:00  a statement is journalled, while the store is out of this gateway's reach
10:01  its sender is forgotten, through another gateway
10:05  the statement is recorded, and must be erased then
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter

from lineage.database import Transaction
from lineage.model.erasure import Erasure, person_key
from lineage.model.execution import Execution, StatementContext
from lineage.store import search_terms
from lineage.store.erasure.statements import erased, free_texts
from lineage.store.search import HIDDEN_KINDS


def add(tx: Transaction, person: int, now: int) -> None:
    """Times only rise, so a recorder can ask for those after the last that it knows. Its clock may be ahead of ours."""
    last = tx.value("SELECT max(at) FROM (SELECT at FROM erasures UNION ALL SELECT watermark FROM gateways) times") or 0
    tx.run("INSERT INTO erasures VALUES (?, ?)", max(now, last + 1), person)


def after(tx: Transaction, time: int) -> list[Erasure]:
    return [Erasure(*row) for row in tx.rows("SELECT at, person FROM erasures WHERE at > ? ORDER BY at", time)]


class Marks:
    """The erasures that can bear on what was sent from some time on. There are seldom any."""

    def __init__(self, tx: Transaction, since: int) -> None:
        self._latest = {erasure.person: erasure.at for erasure in after(tx, since - 1)}

    def __bool__(self) -> bool:
        return bool(self._latest)

    def until(self, tenant: str, user_id: str | None) -> int:
        """The time up to which this person is forgotten, or 0."""
        return self._latest.get(person_key(tenant, user_id), 0) if user_id else 0

    def cover(self, context: StatementContext, started: int) -> bool:
        return context.erased or started <= self.until(context.tenant, context.labels.get("user_id"))


def erase_arriving(tx: Transaction, arriving: list[Execution]) -> list[Execution]:
    """The executions of a batch as they may be stored. It changes none in place."""
    marks = Marks(tx, min(map(attrgetter("started"), arriving)))
    own = [each for each in arriving if marks.cover(each.context, each.started)] if marks else []
    if not own:
        return arriving
    covered = {*own, *_companions(own, arriving)}
    contexts = {context: erased(context) for context in {each.context for each in covered}}
    return [
        replace(each, context=contexts[each.context], sql=each.shape.masked, parameters_hash=None)
        if each in covered
        else each
        for each in arriving
    ]


def _companions(own: Sequence[Execution], arriving: Sequence[Execution]) -> list[Execution]:
    """The statements that belong to the person without having their id; see `scope`."""
    contexts, last = {each.context for each in own}, max(each.started for each in own)
    texts = {(context.tenant, text) for context in contexts for text in free_texts(context)}
    answers = {(context.tenant, search_terms.answer_id(context.labels)) for context in contexts}

    def belongs(execution: Execution) -> bool:
        tenant, labels = execution.context.tenant, execution.context.labels
        if execution.shape.kind in HIDDEN_KINDS and any(
            (tenant, text) in texts for text in free_texts(execution.context)
        ):
            return True
        answer_id = search_terms.answer_id(labels)
        return "user_id" not in labels and answer_id is not None and (tenant, answer_id) in answers

    return [each for each in arriving if each.started <= last and belongs(each)]
