"""Finds what belongs to a person. That is more than the statements which have their `user_id`:

    SET lineage.user_question = 'Am I overdrawn?';    -- has the question, and no user id yet, or the last user's
    SET lineage.user_id = 'ann';
    SELECT balance FROM accounts;

So a session statement that holds one of their texts is theirs too, unless someone else ran a query with that text. So
is a statement without a user id that was sent for one of their answers.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from lineage.database import Transaction
from lineage.graph.ids import label_id
from lineage.model.execution import StatementContext
from lineage.store import contexts, search_terms
from lineage.store.erasure.statements import free_texts
from lineage.store.search import HIDDEN_KINDS

_CONTEXTS_A_STEP = 5000


class _Group(NamedTuple):
    id: int
    context: StatementContext
    is_query: bool  # as against a session or catalog statement


@dataclass(frozen=True, slots=True)
class Scope:
    is_known: bool  # Some statement has the person's id, whether or not it has been erased.
    groups: list[int]  # the execution groups to erase
    asked: set[str]  # the nodes of the questions in those
    asked_by_others: set[str]  # those of them that other records have too
    trace_ids: set[str]


def tenants_of(tx: Transaction, user_id: str) -> list[str]:
    return sorted({context.tenant for context in contexts_having(tx, "user_id", [user_id]).values()})


def find(tx: Transaction, tenant: str, user_id: str) -> Scope:
    own = {key: each for key, each in contexts_having(tx, "user_id", [user_id]).items() if each.tenant == tenant}
    answers = {answer_id for each in own.values() if (answer_id := search_terms.answer_id(each.labels))}
    in_answers = contexts_having(tx, "answer_id", answers).items()
    own |= {key: each for key, each in in_answers if each.tenant == tenant and "user_id" not in each.labels}
    texts = {text for each in own.values() for text in free_texts(each)}
    sharing = _groups(tx, {key: each for key, each in _holding(tx, tenant, texts) if key not in own})
    texts -= {text for group in sharing if group.is_query for text in free_texts(group.context)}
    groups = _groups(tx, {key: each for key, each in own.items() if not each.erased})
    companions = [group for group in sharing if not texts.isdisjoint(free_texts(group.context))]
    return Scope(
        is_known=bool(own),
        groups=[group.id for group in (*companions, *groups)],  # A run that is cut short can then be repeated.
        asked=_questions(groups),
        asked_by_others=_questions(sharing),
        trace_ids={trace_id for each in own.values() if (trace_id := search_terms.trace_id(each.labels))},
    )


def contexts_having(tx: Transaction, label: str, values: Iterable[str]) -> dict[int, StatementContext]:
    terms = [search_terms.exact(label, value) for value in values]
    return contexts.load(tx, tx.column("SELECT owner FROM search_terms WHERE term IN ?", terms))


def _holding(tx: Transaction, tenant: str, texts: Collection[str]) -> Iterator[tuple[int, StatementContext]]:
    """No index leads from a note to its contexts, so this reads them all."""
    last = -(2**63)
    while texts and (page := contexts.page(tx, last, _CONTEXTS_A_STEP)):
        last = max(page)
        for key, context in page.items():
            if context.tenant == tenant and any(text in texts for text in free_texts(context)):
                yield key, context


def _groups(tx: Transaction, by_id: dict[int, StatementContext]) -> list[_Group]:
    rows = tx.rows("SELECT id, context, kind FROM execution_groups WHERE context IN ?", list(by_id))
    return [_Group(key, by_id[context], kind not in HIDDEN_KINDS) for key, context, kind in rows]


def _questions(groups: Iterable[_Group]) -> set[str]:
    asking = {group.context for group in groups if group.is_query}
    return {node for context in asking if (node := label_id("question", context.labels.get("user_question")))}
