"""The steps of an erasure. Each is a short transaction, and a run that was cut short is finished by the next."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from lineage.database import Database, Transaction
from lineage.model.erasure import person_key
from lineage.store.erasure import marks, questions, scope, sessions, spans, statements
from lineage.store.graph import word_index
from lineage.store.texts import index as text_index

_GROUPS_A_STEP = 500
# Those in which an erased text, or a hash of one, has stood.
_TABLES = (
    *("contexts", "executions", "parameter_hashes", "recorder_state", "traces"),
    *("graph_nodes", "graph_words", "graph_vocabulary", "texts", "text_grams"),
)


class Erased(NamedTuple):
    is_known: bool
    statements: int
    questions_kept: int


@dataclass(frozen=True, slots=True)
class Eraser:
    database: Database
    tenant: str
    user_id: str

    def mark(self, now: int) -> None:
        with self._writing() as tx:
            marks.add(tx, person_key(self.tenant, self.user_id), now)

    def erase(self, now: int) -> Erased:
        """The records go last, since they are how the rest is found."""
        tenant, user_id = self.tenant, self.user_id
        with self.database.read() as tx:
            tx.follow_indexes()
            found = scope.find(tx, tenant, user_id)
        with self._writing() as tx:
            asked = found.asked | questions.outliving_records(tx, tenant, user_id)
            kept = questions.erase(tx, tenant, user_id, asked, found.asked_by_others)
            word_index.rebuild_stems(tx)
            spans.erase_held(tx, tenant, user_id, found.trace_ids, now)
            sessions.erase(tx, tenant, user_id)
        count = 0
        for start in range(0, len(found.groups), _GROUPS_A_STEP):
            with self._writing() as tx:
                count += statements.erase_groups(tx, found.groups[start : start + _GROUPS_A_STEP])
        with self._writing() as tx:
            questions.unlink_runs(tx, tenant, kept)
            text_index.forget_removed(tx)
        return Erased(found.is_known or bool(asked), count, len(kept))

    def compact(self) -> None:
        """Raises StoreError if erased text may still lie in the engine's files."""
        self.database.compact(_TABLES)

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        with self.database.write() as tx:
            tx.lock()
            tx.follow_indexes()
            yield tx
